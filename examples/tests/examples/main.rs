//! The quickstart, and the library that the programs share.

mod library;
mod quickstart;
