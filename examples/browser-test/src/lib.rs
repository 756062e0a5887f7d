#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod browser;
mod site;

pub use browser::{Browser, ENTER, TAB};
pub use site::Site;
