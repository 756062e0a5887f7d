//! The options that broker keys.

use clap::Args;
use fumehood::Policy;

#[derive(Args)]
pub(super) struct SecretOptions {
    /// Give the command a placeholder for your variable NAME, swapped for the key in requests to HOST
    #[arg(long, value_name = "NAME@HOST[:PORT]", value_parser = name_and_host, help_heading = KEYS)]
    secret: Vec<(String, String)>,
    /// Also swap the secret NAME in this header
    #[arg(long, value_name = "NAME=HEADER", value_parser = name_and_value, help_heading = KEYS)]
    secret_header: Vec<(String, String)>,
    /// Get the secret NAME from what COMMAND prints on the host, and again when it expires
    #[arg(long, value_name = "NAME=COMMAND", value_parser = name_and_value, help_heading = KEYS)]
    secret_command: Vec<(String, String)>,
    /// Sign requests for this AWS service, such as s3 or bedrock, with the secret AWS_SECRET_ACCESS_KEY
    #[arg(long, value_name = "SERVICE", help_heading = KEYS)]
    aws_service: Vec<String>,
}

const KEYS: &str = "Keys";

impl SecretOptions {
    pub(super) fn add_to(&self, mut policy: Policy) -> Policy {
        for (name, host) in &self.secret {
            policy = policy.secret(name, [host]);
        }
        for (name, header) in &self.secret_header {
            policy = policy.secret_header(name, header);
        }
        for (name, command) in &self.secret_command {
            policy = policy.secret_command(name, command);
        }
        for service in &self.aws_service {
            policy = policy.aws_service(service);
        }
        policy
    }
}

fn name_and_host(text: &str) -> Result<(String, String), &'static str> {
    split(text, '@').ok_or("write the variable's name and its host, as in API_KEY@api.example.com")
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    split(text, '=').ok_or("write the secret's name first, and then `=`")
}

fn split(text: &str, separator: char) -> Option<(String, String)> {
    text.split_once(separator).map(|(name, rest)| (name.to_owned(), rest.to_owned()))
}
