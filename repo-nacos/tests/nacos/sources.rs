//! Source strings and origins.

use std::collections::HashSet;

use skillstack_core::{ErrorKind, backend::SkillRepository};
use skillstack_nacos::{NacosClient, NacosRegistry, NacosRepository};

use crate::support::assert_fails;

fn open(source: &str) -> skillstack_core::Result<Box<dyn SkillRepository>> {
    Ok(match source.starts_with("nacos-registry") {
        true => Box::new(NacosRegistry::from_url(source)?),
        false => Box::new(NacosRepository::from_url(source)?),
    })
}

#[test]
fn each_source_has_a_location_of_its_own_without_the_password() {
    let sources = [
        "nacos://me:hunter2@host/skills",
        "nacos://me:hunter2@host:1/skills",
        "nacos+https://me:hunter2@host/skills",
        "nacos://[::1]/skills",
        "nacos://host/Skills",
        "nacos://host/skills#namespace=prod",
        "nacos://host/skills#context_path=/",
        "nacos://host/skills#names=a,b",
        "nacos-registry://me:hunter2@host",
        "nacos-registry://you:hunter2@host",
        "nacos-registry://host",
        "nacos-registry://host#namespace=prod",
        "nacos-registry://host#version=v1",
        "nacos-registry://host#label=v1",
        "nacos-registry://host#label.pdf=v1",
        "nacos-registry://host#names=pdf",
    ];
    let repositories = sources.map(|source| open(source).unwrap());
    let locations: HashSet<_> = repositories.iter().map(|it| it.origin().location()).collect();
    assert_eq!(locations.len(), sources.len());
    let client = NacosClient::new("http://host/nacos").unwrap().with_login("me", "hunter2");
    assert!(!format!("{locations:?} {repositories:?} {client:?}").contains("hunter2"));
    let spelled_out = open("nacos://host:8848/skills/#namespace=public&timeout=5s&dialect=v1").unwrap();
    assert_eq!(spelled_out.origin(), repositories[0].origin());
    assert_eq!(spelled_out.origin().location(), "http://host:8848/nacos group=skills namespace=public");
}

#[test]
fn a_wrong_source_is_explained_but_not_quoted() {
    for (source, phrase) in [
        ("nacos://me:hunter2@host", "group"),
        ("nacos://host/nacos/skills", "context_path"),
        ("nacos://host/hunter2 skills", "group"),
        ("nacos://me:hunter2#x@host/skills", "%23"),
        ("nacos://me:1#hunter2@host/skills", "%23"),
        ("nacos://me:1/hunter2@host/skills", "%2F"),
        ("nacos://hunter2@host/skills", "USER:PASSWORD"),
        ("nacos:hunter2", "must start with"),
        ("nacos://host/skills?namespace=hunter2", "after `#`"),
        ("nacos://host/skills#namspace=hunter2", "did you mean `namespace`"),
        ("nacos://host/skills#hunter2=1", "choose from"),
        ("nacos://host/skills#namespace=测试", "id, not its name"),
        ("nacos://host/skills#namespace=a&namespace=b", "once"),
        ("nacos://host/skills#namespace=", "with a value"),
        ("nacos://host/skills#dialect=v2", "v1 or v3"),
        ("nacos://host/skills#part_bytes=0", "from 1024"),
        ("nacos://host/skills#timeout=-1", "seconds"),
        ("nacos://host/skills#names=,", "at least one"),
        ("nacos-registry://host/skills", "no path"),
        ("nacos-registry://host#version=1&label=stable", "one `version`"),
    ] {
        assert!(
            !assert_fails(open(source), ErrorKind::Config, phrase).to_string().contains("hunter2"),
            "{source}"
        );
    }
    assert_fails(NacosClient::new("http://me:hunter2@host/nacos"), ErrorKind::Config, "with_login");
}
