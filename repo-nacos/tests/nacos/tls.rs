//! The fake behind TLS, with a certificate that only the test trusts.

use std::{process::Command, sync::Arc};

use skillstack_core::ErrorKind;
use skillstack_nacos::{NacosClient, NacosRepository};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::{
    fake::{Fake, GROUP, PASSWORD, Version},
    support::*,
};

/// A key and its self-signed certificate, in PEM.
fn identity() -> Vec<u8> {
    let arguments = "req -x509 -newkey rsa:2048 -nodes -keyout - -days 1 -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let output = Command::new("openssl").args(arguments.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

#[tokio::test]
#[ignore = "needs openssl; run scripts/test"]
async fn a_certificate_must_be_trusted_and_the_host_can_supply_that_trust() {
    let (fake, pem) = (Fake::start(Version::V3_1).await, identity());
    let certificate = CertificateDer::from_pem_slice(&pem).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.clone()], PrivateKeyDer::from_pem_slice(&pem).unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, port) = (listener.local_addr().unwrap(), fake.port);
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let handshake = acceptor.accept(socket);
            tokio::spawn(async move {
                let mut plain = TcpStream::connect(("127.0.0.1", port)).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut plain).await
            });
        }
    });

    let untrusting =
        NacosRepository::from_url(&format!("nacos+https://tester:secret@{address}/skills")).unwrap();
    assert_fails(list(&untrusting).await, ErrorKind::Config, "certificate");
    let plain = NacosRepository::from_url(&format!("nacos://{address}/skills")).unwrap();
    assert_fails(list(&plain).await, ErrorKind::Config, "add `+https`");
    assert!(fake.take_calls().is_empty());

    let trusted = reqwest::Certificate::from_der(&certificate).unwrap();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
    let client = NacosClient::new(&format!("https://{address}/nacos")).unwrap().with_http_client(http);
    let repository = NacosRepository::new(client.with_login("tester", PASSWORD), GROUP).unwrap();
    put(&repository, &skill("pdf", "1")).await;
    assert_eq!(package(&repository, "pdf").await, Ok(skill("pdf", "1")));
}
