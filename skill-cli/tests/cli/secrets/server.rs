//! A server on loopback that fails in one way, whichever protocol is spoken to it.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tokio::net::TcpSocket;

use super::MARK;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Refuses,
    HangsUp,
    IsSilent,
    SendsGarbage,
    /// Gives this HTTP status or an error of Postgres, and quotes the request, as careless servers do.
    Echoes(u16),
}

pub struct FaultyServer {
    pub address: SocketAddr,
    /// All that it has quoted.
    pub echoed: Arc<Mutex<String>>,
    _reserved: Option<TcpSocket>,
}

impl FaultyServer {
    pub fn start(fault: Fault) -> Self {
        let echoed = Arc::<Mutex<String>>::default();
        if fault == Fault::Refuses {
            // Bound but not listening, so that nothing else can take the port.
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
            return Self { address: socket.local_addr().unwrap(), echoed, _reserved: Some(socket) };
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (address, log) = (listener.local_addr().unwrap(), echoed.clone());
        thread::spawn(move || {
            for (stream, log) in listener.incoming().flatten().zip(std::iter::repeat(log)) {
                thread::spawn(move || answer(fault, &stream, &log));
            }
        });
        Self { address, echoed, _reserved: None }
    }
}

fn answer(fault: Fault, mut stream: &TcpStream, log: &Mutex<String>) -> io::Result<()> {
    match fault {
        Fault::Refuses | Fault::HangsUp => {}
        Fault::IsSilent => drop(io::copy(&mut stream, &mut io::sink())),
        Fault::SendsGarbage => stream.write_all(b"\x05\0\0\0\xff\xfe garbage\r\n\r\n")?,
        Fault::Echoes(status) => {
            // In MySQL the server speaks first, and is never sent the password itself.
            stream.set_read_timeout(Some(Duration::from_secs(1)))?;
            let mut reader = BufReader::new(stream);
            let echo = match reader.fill_buf()?.first() {
                Some(0) => echo_as_postgres(&mut reader, stream)?,
                Some(_) => echo_as_http(status, &mut reader, stream)?,
                None => String::new(),
            };
            log.lock().unwrap().push_str(&echo);
        }
    }
    Ok(())
}

/// Asks for the password in clear text, and refuses it by name.
fn echo_as_postgres(reader: &mut impl Read, mut stream: &TcpStream) -> io::Result<String> {
    const SSL_REQUEST: [u8; 4] = 80_877_103_u32.to_be_bytes();
    let mut receive = |tag_bytes: usize| -> io::Result<Vec<u8>> {
        let mut head = vec![0; tag_bytes + 4];
        reader.read_exact(&mut head)?;
        let mut body = vec![0; u32::from_be_bytes(*head.last_chunk().unwrap()) as usize - 4];
        reader.read_exact(&mut body).map(|()| body)
    };
    if receive(0)? == SSL_REQUEST {
        stream.write_all(b"N")?;
        receive(0)?;
    }
    stream.write_all(b"R\0\0\0\x08\0\0\0\x03")?;
    let password = String::from_utf8_lossy(&receive(1)?).replace('\0', "");
    let fields = format!("SFATAL\0VFATAL\0C28P01\0Mthe password {password} is wrong\0\0");
    stream.write_all(&[b"E", &(fields.len() as u32 + 4).to_be_bytes()[..], fields.as_bytes()].concat())?;
    Ok(password)
}

fn echo_as_http(status: u16, reader: &mut impl BufRead, mut stream: &TcpStream) -> io::Result<String> {
    let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let header = |name: &str| {
        head.iter()
            .filter_map(|line| line.split_once(": "))
            .find(|it| it.0.eq_ignore_ascii_case(name))
            .map(|it| it.1)
    };
    let mut body = String::new();
    reader.take(header("content-length").map_or(0, |it| it.parse().unwrap())).read_to_string(&mut body)?;
    let credentials = header("authorization").or(header("proxy-authorization")).unwrap_or_default();
    let decoded = BASE64_STANDARD.decode(credentials.trim_start_matches("Basic ")).unwrap_or_default();
    let echo = format!("{credentials} {} {} {body}", String::from_utf8_lossy(&decoded), head[0]);

    let (status, body) = if credentials.is_empty() && head[0].starts_with("CONNECT") {
        (407, String::new())
    } else if credentials.is_empty() && head[0].contains("/info/refs") {
        (401, String::new())
    } else if body.contains("username=admitted") {
        (200, json!({ "accessToken": format!("token-{MARK}") }).to_string())
    } else if head[0].contains("/info/refs") {
        (status, format!("001e# service=git-upload-pack\n0000{:04x}ERR {echo}", echo.len() + 8))
    } else {
        (status, json!({ "code": 1, "message": echo, "error": { "message": echo } }).to_string())
    };
    let (address, token) = (stream.local_addr()?, credentials.rsplit(' ').next().unwrap_or_default());
    let reply = format!(
        "HTTP/1.1 {status} {credentials}\r\nLocation: http://{address}/moved?from={token}\r\n\
         WWW-Authenticate: Basic realm=\"{token}\"\r\nProxy-Authenticate: Basic realm=\"{token}\"\r\n\
         Content-Type: application/x-git-upload-pack-advertisement\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(reply.as_bytes()).map(|()| echo)
}
