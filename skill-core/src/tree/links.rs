//! Following links in a tree that they must not leave.

use std::{io::Read, path::Path};

use super::{Kind, Target, Tree, source::read_error};
use crate::{Error, ErrorKind, Result};

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;
/// For a link's target, and for the path that it leads to.
const LONGEST_PATH: u64 = 4096;

pub(super) fn resolve_within<T: Tree>(tree: &T, path: &Path) -> Result<Target<T::Node>> {
    let leaves = || Error::new(ErrorKind::Invalid, "the link leaves the source; store the file itself");
    let dangles = || Error::new(ErrorKind::NotFound, "there is no such file or folder");

    let mut pending: Vec<String> = path.iter().rev().map(|name| name.to_string_lossy().into()).collect();
    let mut here = Target { path: "".into(), kind: Kind::Folder, node: tree.root()? };
    let mut above = Vec::new();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        match here.kind {
            Kind::Folder => {}
            Kind::Unserved(why) => return Err(Error::new(ErrorKind::Invalid, why)),
            Kind::File | Kind::Link => return Err(dangles()),
        }
        match name.as_str() {
            "" | "." => {}
            ".." => here = above.pop().ok_or_else(leaves)?,
            name => {
                let child = tree.child(&here.node, name)?.ok_or_else(dangles)?;
                if child.kind != Kind::Link {
                    let (_, next) = here.enter(child);
                    if next.path.as_os_str().len() as u64 > LONGEST_PATH {
                        let message = format!("the link leads to a path of over {LONGEST_PATH} bytes");
                        return Err(Error::new(ErrorKind::Invalid, message));
                    }
                    above.push(std::mem::replace(&mut here, next));
                    continue;
                }
                links += 1;
                if links > MOST_LINKS {
                    return Err(Error::new(ErrorKind::Invalid, "the links form a loop; remove one"));
                }
                let target = read_target(tree, &child.node)?;
                if target.starts_with('/') {
                    return Err(leaves());
                }
                pending.extend(target.rsplit('/').map(String::from));
            }
        }
    }
    Ok(here)
}

fn read_target<T: Tree>(tree: &T, link: &T::Node) -> Result<String> {
    let invalid = || Error::new(ErrorKind::Invalid, "the link's target is not a path in UTF-8");
    if tree.stat(link)?.size > LONGEST_PATH {
        return Err(invalid());
    }
    let mut target = Vec::new();
    tree.open(link)?.take(LONGEST_PATH).read_to_end(&mut target).map_err(read_error)?;
    String::from_utf8(target).map_err(|_| invalid())
}
