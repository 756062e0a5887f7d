#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![cfg(target_os = "linux")]

pub mod checkout;
#[cfg(feature = "package")]
pub mod package;
