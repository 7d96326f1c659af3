mod history;
mod verdict;
mod waiting;
