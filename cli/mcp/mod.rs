//! The MCP server. Its tools are the commands' operations; none of them can write an event.

mod call;
mod memory;
mod wire;
mod work;

use std::process::ExitCode;

use nests::harness::Harness;
use nests_engine::{ErrorKind, Result};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt as _, tool_handler};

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
    let served = runtime.block_on(async {
        let (transport, written) = wire::stdio();
        let running = Tools::new(harness)
            .serve(transport)
            .await
            .map_err(|cause| failed(&cause));
        let ended = match running {
            Ok(running) => running.waiting().await.map_err(|cause| failed(&cause)),
            Err(error) => Err(error),
        };
        let _ = written.await;
        ended.map(|_| ExitCode::SUCCESS)
    });
    // Otherwise it would wait for a read of stdin that may never end.
    if served.is_err() {
        runtime.shutdown_background();
    }
    served
}

impl Tools {
    fn router() -> ToolRouter<Self> {
        Self::work_tools() + Self::memory_tools()
    }
}

#[tool_handler(router = Self::router())]
impl ServerHandler for Tools {
    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Gemini CLI adds this to every tool's schema, for its own scheduler.
        if let Some(arguments) = &mut request.arguments {
            arguments.remove("wait_for_previous");
        }
        let tools = self.for_request(&context).await;
        let call = ToolCallContext::new(&tools, request, context);
        Self::router().call(call).await
    }

    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config
            .with_server_info(Implementation::new("nests", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}
