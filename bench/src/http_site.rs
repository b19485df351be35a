//! A server on loopback, and the least client that can ask it. A full one would cost more than the server.

use std::net::SocketAddr;

use skillstack_core::SkillStack;
use skillstack_server::http::{Auth, HttpServer, Token};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::oneshot,
};

use crate::Result;

/// Serves until it is dropped.
pub struct Site {
    pub address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Site {
    pub async fn serve(stack: SkillStack) -> Result<Self> {
        let server = HttpServer::new(stack, Auth::Tokens { write: Some(Token::new("bench")?), read: None });
        let (listener, (stop, stopped)) = (TcpListener::bind("127.0.0.1:0").await?, oneshot::channel());
        let address = listener.local_addr()?;
        tokio::spawn(server.serve(listener, async { _ = stopped.await }));
        Ok(Self { address, _stop: stop })
    }
}

/// `start` is a method and a path, such as `GET /api/skills`. Each header ends with its line break.
pub fn request(start: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = if body.is_empty() { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    let head = format!(
        "{start} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer bench\r\n{headers}{length}\r\n"
    );
    [head.as_bytes(), body].concat()
}

pub struct Client {
    stream: BufReader<TcpStream>,
    head: String,
    body: Vec<u8>,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = BufReader::with_capacity(64 << 10, TcpStream::connect(address).await?);
        Ok(Self { stream, head: String::new(), body: Vec::new() })
    }

    /// The body of the answer, which must be a success. A stream's is left unread.
    pub async fn ask(&mut self, request: &[u8]) -> Result<&[u8]> {
        self.stream.write_all(request).await?;
        self.head.clear();
        while self.stream.read_line(&mut self.head).await? > "\r\n".len() {}
        let length = self.head.split_once("content-length: ").and_then(|(_, rest)| rest.lines().next());
        self.body.resize(length.map_or(Ok(0), str::parse)?, 0);
        self.stream.read_exact(&mut self.body).await?;
        if !self.head.starts_with("HTTP/1.1 2") {
            return Err(format!("{}{}", self.head, String::from_utf8_lossy(&self.body)).into());
        }
        Ok(&self.body)
    }
}
