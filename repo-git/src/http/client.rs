//! A blocking HTTP/1.1 client with one connection.
//!
//! TLS is the system's, as for the `git` program, so a self-signed certificate that git takes is taken
//! here. reqwest has that only as a feature that would switch the host's own clients too.

use std::{io, sync::OnceLock, time::Duration};

use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    HeaderMap, Method, Uri,
    body::{Bytes, Incoming},
    client::conn::http1::{Builder, SendRequest},
    header::{HOST, PROXY_AUTHORIZATION},
    http::response::Parts,
    rt::{Read, Write},
};
use hyper_tls::{HttpsConnector, native_tls::TlsConnector};
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::Intercept,
};
use tokio::{runtime::Runtime, time::timeout};
use tower_service::Service;
use url::{Origin, Position, Url};

/// How much of a reply that nobody wants is read, and for how long, to keep the connection.
const MOST_SKIPPED_BYTES: usize = 64 << 10;
const LONGEST_SKIP: Duration = Duration::from_millis(250);

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;
type Sender = SendRequest<Full<Bytes>>;

pub(super) struct Request {
    pub method: Method,
    pub url: Url,
    pub proxy: Option<Intercept>,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether it would do no harm to arrive twice.
    pub is_repeatable: bool,
}

pub(super) struct Client {
    reply: Option<Reply>,
    /// Of its own, because a download may outlast the caller's runtime.
    runtime: Runtime,
}

/// The last reply's body, and the connection that it comes over.
struct Reply {
    origin: Origin,
    sender: Sender,
    body: Incoming,
    unread: Bytes,
}

impl Client {
    pub fn new() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { reply: None, runtime })
    }

    /// Gives the head of the reply.
    pub fn send(&mut self, request: &Request, patience: Duration) -> Result<Parts, Cause> {
        let origin = request.url.origin();
        // The server may have closed a kept connection, and then the request must go out once more.
        let last = self.reply.take().filter(|last| last.origin == origin && request.is_repeatable);
        let exchange = async {
            if let Some(mut sender) = skip_rest(last).await
                && let Ok(response) = sender.send_request(message(request)?).await
            {
                return Ok::<_, Cause>((response, sender));
            }
            let mut sender = connect(&request.url, request.proxy.as_ref()).await?;
            Ok((sender.send_request(message(request)?).await?, sender))
        };
        let (response, sender) = self.runtime.block_on(async { timeout(patience, exchange).await })??;
        let (head, body) = response.into_parts();
        self.reply = Some(Reply { origin, sender, body, unread: Bytes::new() });
        Ok(head)
    }

    /// Reads from the last reply's body. 0 is its end.
    pub fn read(&mut self, buffer: &mut [u8], patience: Duration) -> Result<usize, Cause> {
        let Some(Reply { body, unread, .. }) = &mut self.reply else { return Ok(0) };
        while unread.is_empty() {
            match self.runtime.block_on(async { timeout(patience, body.frame()).await })? {
                Some(frame) => *unread = frame?.into_data().unwrap_or_default(),
                None => return Ok(0),
            }
        }
        let piece = unread.split_to(unread.len().min(buffer.len()));
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    }
}

/// Frees the connection for another request, if that is quickly done.
async fn skip_rest(reply: Option<Reply>) -> Option<Sender> {
    let Reply { mut sender, body, .. } = reply?;
    let skip = async {
        Limited::new(body, MOST_SKIPPED_BYTES).collect().await.ok()?;
        sender.ready().await.ok()
    };
    timeout(LONGEST_SKIP, skip).await.ok()??;
    Some(sender)
}

fn message(request: &Request) -> Result<hyper::Request<Full<Bytes>>, Cause> {
    let Request { method, url, proxy, headers, body, .. } = request;
    let forwarder = proxy.as_ref().filter(|proxy| url.scheme() == "http" && !is_socks(proxy));
    let target = if forwarder.is_some() { url.as_str() } else { &url[Position::BeforePath..] };
    let builder = hyper::Request::builder().method(method).uri(target);
    let builder = builder.header(HOST, &url[Position::BeforeHost..Position::AfterPort]);
    let mut message = builder.body(Full::new(body.clone()))?;
    message.headers_mut().extend(headers.clone());
    let login = forwarder.and_then(Intercept::basic_auth);
    message.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login.clone())));
    Ok(message)
}

fn is_socks(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

async fn connect(url: &Url, proxy: Option<&Intercept>) -> Result<Sender, Cause> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let server: Uri = url.origin().ascii_serialization().parse()?;
    let Some(proxy) = proxy else { return open(tcp, server).await };
    let through = proxy.uri().clone();
    if is_socks(proxy) {
        let resolves_here = through.scheme_str() == Some("socks5");
        let mut socks = SocksV5::new(through, tcp).local_dns(resolves_here);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return open(socks, server).await;
    }
    if url.scheme() == "http" {
        return open(tcp, through).await;
    }
    let mut tunnel = Tunnel::new(through, with_tls(tcp)?);
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    open(tunnel, server).await
}

async fn open<C>(mut connector: C, to: Uri) -> Result<Sender, Cause>
where
    C: Service<Uri, Error: Into<Cause>, Future: Send + 'static>,
    C::Response: Read + Write + Send + Unpin + 'static,
{
    if to.scheme_str() == Some("https") {
        start(with_tls(connector)?.call(to).await?).await
    } else {
        start(connector.call(to).await.map_err(Into::into)?).await
    }
}

async fn start(socket: impl Read + Write + Send + Unpin + 'static) -> Result<Sender, Cause> {
    let (sender, connection) = Builder::new().title_case_headers(true).handshake(socket).await?;
    tokio::spawn(connection);
    Ok(sender)
}

fn with_tls<C>(connector: C) -> Result<HttpsConnector<C>, Cause> {
    // Reading the system's certificates takes longer than a handshake.
    static TLS: OnceLock<TlsConnector> = OnceLock::new();
    let tls = TLS.get().cloned().map_or_else(TlsConnector::new, Ok)?;
    Ok(HttpsConnector::from((connector, TLS.get_or_init(|| tls).clone().into())))
}
