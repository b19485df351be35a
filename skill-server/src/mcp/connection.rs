//! One client's requests, routed to what answers them.

use std::sync::{Mutex, PoisonError};

use rmcp::{
    RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
        GetSkillRequestParams, GetSkillResult, Implementation, InitializeRequestParams, InitializeResult,
        ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListSkillsResult,
        ListToolsResult, PaginatedRequestParams, ReadResourceDirectoryRequestParams,
        ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
        SubscriptionFilter,
    },
    service::{RequestContext, SubscriptionContext},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{McpServer, Reply, changes::Changes, pages::Page, prompts, resources, tools};

type Context = RequestContext<RoleServer>;
type Paging = Option<PaginatedRequestParams>;

/// Lives as long as a client on stdio, and for one request over HTTP.
pub(super) struct Connection {
    server: McpServer,
    closed: CancellationToken,
    /// Tells a client of the `initialize` handshake of changes, which it does not ask for.
    notifier: Mutex<Option<AbortOnDropHandle<()>>>,
    /// Started before a subscription is acknowledged, so that no change after that is missed.
    accepted: Mutex<Option<Changes>>,
}

impl Connection {
    pub(super) fn new(server: McpServer, closed: CancellationToken) -> Self {
        Self { server, closed, notifier: Mutex::default(), accepted: Mutex::default() }
    }
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_skills_with_directory_read();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("skillstack", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::instructions(&self.server.stack.snapshot()))
    }

    async fn initialize(&self, request: InitializeRequestParams, cx: Context) -> Reply<InitializeResult> {
        let (mut changes, peer) = (Changes::new(&self.server), cx.peer);
        let result = self.negotiate_initialize(&request)?;
        peer.set_peer_info(request);
        let notifier = tokio::spawn(async move {
            while let Some(notifications) = changes.next().await {
                for notification in notifications {
                    // A client that has gone takes this task with it.
                    let _ = peer.send_notification(notification).await;
                }
            }
        });
        *self.notifier.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(AbortOnDropHandle::new(notifier));
        Ok(result)
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        *self.accepted.lock().unwrap_or_else(PoisonError::into_inner) = Some(Changes::new(&self.server));
        // The library narrows this to the capabilities.
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Reply<()> {
        let accepted = self.accepted.lock().unwrap_or_else(PoisonError::into_inner).take();
        let mut changes = accepted.unwrap_or_else(|| Changes::new(&self.server));
        let notify = async {
            while let Some(notifications) = changes.next().await {
                for notification in notifications {
                    // The sink refuses the kinds that were not asked for.
                    let _ = subscription.sink().send(notification).await;
                }
            }
        };
        tokio::select! {
            () = notify => {}
            () = subscription.cancelled() => {}
            () = self.closed.cancelled() => {}
        }
        Ok(())
    }

    async fn list_tools(&self, _: Paging, _: Context) -> Reply<ListToolsResult> {
        Ok(tools::list(&self.server))
    }

    async fn call_tool(&self, request: CallToolRequestParams, _: Context) -> Reply<CallToolResponse> {
        tools::call(&self.server, &request.name, request.arguments.unwrap_or_default()).await.map(Into::into)
    }

    async fn list_prompts(&self, paging: Paging, _: Context) -> Reply<ListPromptsResult> {
        Ok(prompts::list(&Page::of(&self.server.stack.snapshot(), paging)?))
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Reply<GetPromptResponse> {
        prompts::get(&self.server, &request.name, &request.arguments.unwrap_or_default())
            .await
            .map(Into::into)
    }

    async fn list_resources(&self, paging: Paging, _: Context) -> Reply<ListResourcesResult> {
        Ok(resources::list(&Page::of(&self.server.stack.snapshot(), paging)?))
    }

    async fn list_resource_templates(&self, _: Paging, _: Context) -> Reply<ListResourceTemplatesResult> {
        Ok(resources::templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Reply<ReadResourceResponse> {
        resources::read(&self.server.stack.snapshot(), request.uri).await.map(Into::into)
    }

    async fn read_resource_directory(
        &self,
        request: ReadResourceDirectoryRequestParams,
        _: Context,
    ) -> Reply<ListResourcesResult> {
        resources::read_directory(&self.server.stack.snapshot(), &request.uri).await
    }

    async fn list_skills(&self, paging: Paging, _: Context) -> Reply<ListSkillsResult> {
        let skills = self.server.stack.snapshot();
        let (result, warnings) = self.server.entries.list(Page::of(&skills, paging)?).await?;
        self.server.warn(&warnings);
        Ok(result)
    }

    async fn get_skill(&self, request: GetSkillRequestParams, _: Context) -> Reply<GetSkillResult> {
        self.server.entries.get(&self.server.stack.snapshot(), &request.uri).await.map(GetSkillResult::new)
    }
}
