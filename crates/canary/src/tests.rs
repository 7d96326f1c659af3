mod judgement;
mod revert;
