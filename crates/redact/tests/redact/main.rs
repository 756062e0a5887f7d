//! The redactor, through its public interface.

mod adapters;
mod check;
mod corpus;
mod hostile;
mod patterns;
mod properties;
mod real_text;
mod samples;
mod streams;
mod tokens;
mod values;
#[cfg(target_os = "linux")]
mod wiping;
