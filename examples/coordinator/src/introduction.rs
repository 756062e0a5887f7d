//! What a session is told when it starts.

use crate::address::Address;
use crate::client::Client;
use crate::error::Result;
use crate::report;
use crate::session::Identity;

pub fn of(client: Client, name: &Address, identity: &Identity) -> Result<String> {
    let tools = match client {
        Client::Claude => "",
        Client::Codex => {
            "The `coordinator` MCP tools do the same, but for --guarded. Prefer them.\n"
        }
    };
    Ok(format!(
        "Other agents on this machine can reach you as `{name}`. To work with them, run \
         `{program} VERB ... {flags}`. Every command needs those last two options; never share them.\n\
         status | inbox [--message ID] | reply --message ID --body TEXT | ack --message ID\n\
         message --to NAME --kind note|question|request|decision --subject TEXT --body TEXT\n\
         claim --resource file:PATH [--guarded] | release --own [--resource file:PATH]\n\
         work --summary TEXT [--resource file:PATH] | finish [--to NAME --summary TEXT]\n\
         {tools}A line that says a message is waiting is this program's, not the user's.\n\
         {preamble}",
        name = name.as_str(),
        program = client.program()?,
        flags = identity.flags(),
        preamble = report::framer()?.preamble(),
    ))
}
