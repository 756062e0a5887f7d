//! The redactor, through its public interface.

mod adapters;
mod check;
mod context;
mod corpus;
mod hostile;
mod patterns;
mod properties;
mod real_text;
mod samples;
mod streams;
mod tokens;
mod tool_output;
mod tools;
mod values;
mod variables;
#[cfg(target_os = "linux")]
mod wiping;
