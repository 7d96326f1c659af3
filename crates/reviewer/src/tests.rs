mod history;
mod verdict;
