//! What a host's name says of where it is.

use std::net::IpAddr;

/// Whether a URL's host is this machine, which a proxy from the environment could not reach.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.map_or(host == "localhost" || host.ends_with(".localhost"), |it| it.to_canonical().is_loopback())
}

#[test]
fn loopback_is_known_in_each_form() {
    for host in ["localhost", "nacos.localhost", "127.0.0.2", "[::1]", "[::ffff:7f00:1]"] {
        assert!(is_loopback(host), "{host}");
    }
    for host in ["", "notlocalhost", "localhost.example.com", "127.0.0.1.example.com", "10.0.0.1", "[::2]"] {
        assert!(!is_loopback(host), "{host}");
    }
}
