//! Replies that never end, and packs that unpack to far more than they are.
//!
//! Git would send none of these, so the server is a fake. It speaks only as much as each case needs.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use flate2::{Compression, write::ZlibEncoder};
use skillstack_core::{ErrorKind, backend::Change};
use skillstack_git::GitRepository;
use skillstack_test_support::peak_memory_kib;

use crate::support::*;

const COMMIT: &str = "1111111111111111111111111111111111111111";
const REPLY: &str = "or another of its replies, is over the memory limit of 128 MiB";

fn line(text: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{:04x}", text.as_ref().len() + 4).as_bytes(), text.as_ref()].concat()
}

fn first_ref() -> Vec<u8> {
    line(format!("{COMMIT} refs/heads/main\0side-band-64k ofs-delta shallow report-status\n"))
}

fn long_ref() -> Vec<u8> {
    line(format!("{COMMIT} refs/heads/{}\n", "a".repeat(1000)))
}

/// Answers with `start`, and then with `again` until the client hangs up.
fn send(mut client: &TcpStream, start: &[u8], again: &[u8]) -> io::Result<()> {
    client.write_all(start)?;
    let again = again.repeat(1 + 60_000 / again.len().max(1));
    while !again.is_empty() {
        client.write_all(&again)?;
    }
    // Closing with a request unread would reset the connection.
    io::copy(&mut client, &mut io::sink()).map(drop)
}

fn over_git_protocol(start: Vec<u8>, again: Vec<u8>) -> GitRepository {
    let port = listen(move |client| drop(send(&client, &start, &again)));
    repository(format!("git://127.0.0.1:{port}/skills.git"))
}

fn over_plain_http(start: Vec<u8>, again: Vec<u8>) -> GitRepository {
    let port = listen(move |client| {
        BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
        drop(send(&client, &start, &again));
    });
    repository(format!("http://127.0.0.1:{port}/skills.git"))
}

/// All that comes before a pack.
fn negotiation() -> Vec<u8> {
    [first_ref(), b"00000000".into(), line("NAK\n")].concat()
}

fn in_band(pack: &[u8]) -> Vec<u8> {
    pack.chunks(60_000).flat_map(|data| line([&[1][..], data].concat())).collect()
}

fn pack_header(objects: u32) -> Vec<u8> {
    [*b"PACK", 2_u32.to_be_bytes(), objects.to_be_bytes()].concat()
}

/// Seven bits a byte, the lowest first.
fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 128 {
        bytes.push(number as u8 | 128);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

fn object(kind: u8, size: u64, base: &[u8], content: &[u8]) -> Vec<u8> {
    let header = [&[128 | (kind << 4) | (size as u8 & 15)][..], &varint(size >> 4)[..], base].concat();
    let mut encoder = ZlibEncoder::new(header, Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// A pack with 64 KiB of zeros, and `count` deltas that each repeat those `times` times or more.
fn delta_bomb(count: u32, times: u64) -> Vec<u8> {
    let zeros = vec![0; 1 << 16];
    let base = git2::Oid::hash_object(git2::ObjectType::Blob, &zeros).unwrap();
    let mut pack = [pack_header(count + 1), object(3, 1 << 16, &[], &zeros)].concat();
    for times in (times..).take(count as usize) {
        // 128 copies the base's first 64 KiB.
        let delta = [varint(1 << 16), varint(times << 16), vec![128; times as usize]].concat();
        pack.extend(object(7, delta.len() as u64, base.as_bytes(), &delta));
    }
    let checksum = <sha1::Sha1 as sha1::Digest>::digest(&pack);
    [negotiation(), in_band(&[&pack[..], &checksum[..]].concat()), b"0000".into()].concat()
}

async fn assert_refused(repository: GitRepository, words: &str) {
    let client = Client::new(repository);
    assert_fails(client.list().await, ErrorKind::TooLarge, words);
    assert!(files_below(client.cache.path()).iter().all(|file| file.metadata().unwrap().len() < 1000));
    assert!(peak_memory_kib().is_none_or(|peak| peak < 300 << 10), "{:?} KiB", peak_memory_kib());
}

#[tokio::test]
async fn an_endless_reply_is_refused() {
    let Some(_home) = own_home(&[]) else { return };
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement\r\n";
    let body = format!("{head}Content-Length: 99999999999\r\n\r\n").into_bytes();
    let refs = [body, line("# service=git-upload-pack\n"), b"0000".into(), first_ref()].concat();
    assert_refused(over_plain_http(refs, long_ref()), REPLY).await;
    assert_refused(over_plain_http(format!("{head}Padding: ").into(), b"a".into()), "400 KiB").await;
    assert_refused(over_git_protocol(first_ref(), long_ref()), REPLY).await;
    let shallow = line(format!("shallow {COMMIT}"));
    assert_refused(over_git_protocol([first_ref(), b"0000".into()].concat(), shallow), REPLY).await;
}

#[tokio::test]
async fn an_endless_list_of_refs_is_refused_in_a_push() {
    let port = listen(|client| {
        let mut request = [0; 12];
        (&client).read_exact(&mut request).unwrap();
        let is_push = request.ends_with(b"git-rece");
        let empty = line(format!("{:040} capabilities^{{}}\0shallow\n", 0));
        drop(if is_push {
            send(&client, &first_ref(), &long_ref())
        } else {
            send(&client, &[empty, b"0000".into()].concat(), &[])
        });
    });
    let client = Client::new(repository(format!("git://127.0.0.1:{port}/skills.git")));
    assert_fails(
        client.write("pdf", None, Change::Replace(skill("pdf", "1"))).await,
        ErrorKind::TooLarge,
        REPLY,
    );
}

#[tokio::test]
async fn an_endless_report_of_a_push_is_refused() {
    let Some(_home) = own_home(&[]) else { return };
    let port = listen(|client| {
        let mut request = [0; 12];
        (&client).read_exact(&mut request).unwrap();
        let empty = line(format!("{:040} capabilities^{{}}\0shallow report-status\n", 0));
        let verdict = line(format!("ok refs/heads/{}\n", "a".repeat(1000)));
        let again = if request.ends_with(b"git-rece") { &verdict[..] } else { &[] };
        drop(send(&client, &[empty, b"0000".into()].concat(), again));
    });
    for version in 0..5 {
        let client = Client::new(repository(format!("git://127.0.0.1:{port}/skills.git")));
        let change = Change::Replace(skill("pdf", &version.to_string()));
        assert_fails(client.write("pdf", None, change).await, ErrorKind::TooLarge, REPLY);
    }
    assert!(peak_memory_kib().is_none_or(|peak| peak < 300 << 10));
}

#[tokio::test]
async fn a_line_that_is_no_ref_does_not_reach_libgit2() {
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement\r\n\r\n";
    for stray in
        [line("NAK\n"), line("# again"), line("ok refs/heads/main\n"), line("\x01"), line(""), b"0001".into()]
    {
        let refs = [first_ref(), stray, b"0000".into()].concat();
        let start = [head.into(), line("# service=git-upload-pack\n"), b"0000".into(), refs.clone()];
        for repository in [over_plain_http(start.concat(), vec![]), over_git_protocol(refs, vec![])] {
            assert_fails(Client::new(repository).list().await, ErrorKind::Unavailable, "malformed");
        }
    }
}

#[tokio::test]
async fn a_line_that_is_no_ref_fails_a_push_and_does_not_crash_it() {
    let port = listen(|client| {
        let mut request = [0; 12];
        (&client).read_exact(&mut request).unwrap();
        let mut reply = vec![line(format!("{:040} refs/heads/other\0shallow report-status\n", 1))];
        if request.ends_with(b"git-rece") {
            reply.extend([line("NAK\n"), b"0000".into(), line("unpack ok\n"), line("ok refs/heads/main\n")]);
        } else {
            reply[0] = line(format!("{:040} capabilities^{{}}\0shallow\n", 0));
        }
        drop(send(&client, &[reply.concat(), b"0000".into()].concat(), &[]));
    });
    let client = Client::new(repository(format!("git://127.0.0.1:{port}/skills.git")));
    let written = client.write("pdf", None, Change::Replace(skill("pdf", "1"))).await;
    assert_fails(written, ErrorKind::Unavailable, "malformed");
}

#[tokio::test]
async fn an_endless_demand_for_a_login_is_not_read() {
    let head = "HTTP/1.1 401 Who\r\nWWW-Authenticate: Basic\r\nContent-Length: 999999999999999\r\n\r\n";
    let client = Client::new(over_plain_http(head.into(), b"a".into()).token("token"));
    assert_fails(client.list().await, ErrorKind::Denied, "did not accept");
}

#[tokio::test]
async fn a_reply_that_trickles_is_hung_up_on_at_the_timeout() {
    let http = "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement\r\n\r\nfff0";
    for (scheme, start) in [("http", http), ("git", "fff0")] {
        let (hung_up, has_hung_up) = std::sync::mpsc::channel();
        let port = listen(move |mut client| {
            client.read_exact(&mut [0; 4]).unwrap();
            let mut next = start.as_bytes();
            while client.write_all(std::mem::replace(&mut next, b"#")).is_ok() {
                std::thread::sleep(Duration::from_millis(50));
            }
            hung_up.send(()).unwrap();
        });
        let slow =
            repository(format!("{scheme}://127.0.0.1:{port}/skills.git")).timeout(Duration::from_secs(2));
        assert_fails(Client::new(slow).list().await, ErrorKind::Unavailable, "did not answer within 2s");
        has_hung_up.recv_timeout(Duration::from_secs(60)).unwrap();
    }
}

#[tokio::test]
async fn an_endless_or_oversized_pack_is_refused() {
    let Some(_home) = own_home(&[]) else { return };
    let after = |pack: Vec<u8>| [negotiation(), in_band(&pack)].concat();
    let small = |repository: GitRepository| repository.download_limit(10 << 20);
    let (limit, progress) = (
        "the fetch is over the limit of 10485760 bytes (download_limit)",
        line(format!("\x02{:1000}", "Wait")),
    );
    assert_refused(small(over_git_protocol(negotiation(), progress)), limit).await;
    assert_refused(small(over_git_protocol(after(pack_header(0)), in_band(&[0; 1000]))), limit).await;

    assert_refused(over_git_protocol(after(pack_header(3_000_000)), vec![]), "1 KiB each").await;
    assert_refused(over_git_protocol(after(pack_header(u32::MAX)), vec![]), "memory limit").await;
    let huge = [pack_header(1), object(3, 1 << 40, &[], &[]), vec![0; 100]].concat();
    assert_refused(over_git_protocol(after(huge), vec![]), "limit of 2 GiB").await;
}

#[tokio::test]
async fn a_delta_bomb_is_refused() {
    let Some(_home) = own_home(&[]) else { return };
    let one_of_a_gibibyte = over_git_protocol(delta_bomb(1, 1 << 14), vec![]);
    assert_refused(one_of_a_gibibyte, "as a delta is over the memory limit of 128 MiB (file_bytes").await;
    let many_of_a_mebibyte = over_git_protocol(delta_bomb(1000, 16), vec![]).download_limit(10 << 20);
    assert_refused(many_of_a_mebibyte, "unpack to are over the limit of 10485760 bytes (download_limit)")
        .await;
}

#[tokio::test]
async fn a_server_whose_shallow_lines_libgit2_cannot_read_is_asked_for_the_history() {
    let port = listen(|mut client| {
        client.write_all(&[first_ref(), b"0000".into()].concat()).unwrap();
        let mut wishes = BufReader::new(&client).lines().map_while(Result::ok);
        let answer = match wishes.find(|wish| wish.contains("deepen") || wish.ends_with("done")) {
            Some(wish) if wish.contains("deepen") => line(format!("shallow {COMMIT}\n")),
            _ => line("ERR asked for the history"),
        };
        drop(send(&client, &answer, &[]));
    });
    let client = Client::new(repository(format!("git://127.0.0.1:{port}/skills.git")));
    assert_fails(client.list().await, ErrorKind::Unavailable, "unexpected pkt type");
}
