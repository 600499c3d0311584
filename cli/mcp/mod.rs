//! The MCP server. Its tools are the commands' operations; none of them can write an event.

mod call;
mod memory;
mod work;

use std::process::ExitCode;

use nests::harness::Harness;
use nests_engine::{ErrorKind, Result};
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, ServiceExt as _, tool_handler};

use self::call::Tools;

const INSTRUCTIONS: &str = "Nests hands your work to the next agent. Start with `context`. What you say is a claim: it is judged \
    against the commands that were observed on this exact tree, and you cannot add observations. Run your checks in the shell, \
    `report` what is true, and call `snapshot` before you stop. Search memory before you save to it.";

pub(crate) fn serve(harness: Option<Harness>) -> Result<ExitCode> {
    let failed = |cause: &dyn std::fmt::Display| {
        ErrorKind::Io
            .error(format!("the MCP connection failed: {cause}"))
            .with_hint("An MCP client starts this command. To register it, run: nests init --mcp")
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|cause| failed(&cause))?;
    runtime.block_on(async {
        let running = Tools { harness }
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|cause| failed(&cause))?;
        running
            .waiting()
            .await
            .map(|_| ExitCode::SUCCESS)
            .map_err(|cause| failed(&cause))
    })
}

#[tool_handler(router = (Self::work_tools() + Self::memory_tools()))]
impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config
            .with_server_info(Implementation::new("nests", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}
