mod machine;
mod revert;
