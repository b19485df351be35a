//! Reading a paged list whose pages can overlap or skip while others write.

use std::collections::BTreeMap;

use skillstack_core::{Error, ErrorKind, Limits, Result, backend::Limit};

use crate::{NacosClient, client::Page};

const ATTEMPTS: usize = 6;
const SMALLEST_PAGE: usize = 5;
/// Ends a list that a server would go on with for ever.
const MOST_ITEMS: usize = 2_000_000;
/// How many items of a list of skills may be something else, such as drafts or other configs.
const OTHER_ITEMS: usize = 10_000;

/// Refuses a list by its length, before its items are read. `limits` are given for a list of skills.
pub(crate) fn check_length(total: usize, limits: Option<&Limits>) -> Result<()> {
    if let Some(limits) = limits {
        limits.check(Limit::LayerSkills, total.saturating_sub(OTHER_ITEMS) as u64)?;
    }
    if total > MOST_ITEMS {
        return Err(Error::new(ErrorKind::TooLarge, format!("the list has over {MOST_ITEMS} items")));
    }
    Ok(())
}

/// The items of one page, and how many the whole list has.
pub(crate) struct Chunk<T> {
    pub(crate) total: usize,
    pub(crate) items: Vec<T>,
}

impl<T> From<Page<T>> for Chunk<T> {
    fn from(page: Page<T>) -> Self {
        Self { total: page.total_count, items: page.page_items.unwrap_or_default() }
    }
}

impl<T> Chunk<T> {
    pub(crate) fn map<U>(self, change: impl FnMut(T) -> U) -> Chunk<U> {
        Chunk { total: self.total, items: self.items.into_iter().map(change).collect() }
    }
}

/// Every item by name, given a way to fetch a page by its number and size. Fails rather than give
/// a list that is short of the server's own count.
pub(crate) async fn read_pages<T, Call>(
    client: &NacosClient,
    mut size: usize,
    limits: Option<&Limits>,
    page: impl Fn(usize, usize) -> Call,
) -> Result<BTreeMap<String, T>>
where
    Call: Future<Output = Result<Chunk<(String, T)>>>,
{
    let mut may_grow = true;
    for _ in 0..ATTEMPTS {
        match attempt(size, limits, &page).await {
            Ok(Attempt::Whole(items)) => return Ok(items),
            // One page is one query, which no write can disturb.
            Ok(Attempt::Torn { total }) if may_grow => size += total,
            Ok(Attempt::Torn { .. }) => {}
            Ok(Attempt::Refused(error)) => return Err(error),
            Err(error) if error.kind() == ErrorKind::TooLarge && size > SMALLEST_PAGE => {
                (size, may_grow) = ((size / 10).max(SMALLEST_PAGE), false);
            }
            Err(error) => return Err(error),
        }
    }
    Err(client.unavailable("kept changing its list between pages"))
}

enum Attempt<T> {
    Whole(BTreeMap<String, T>),
    Torn { total: usize },
    Refused(Error),
}

async fn attempt<T, Call>(
    size: usize,
    limits: Option<&Limits>,
    page: &impl Fn(usize, usize) -> Call,
) -> Result<Attempt<T>>
where
    Call: Future<Output = Result<Chunk<(String, T)>>>,
{
    let mut found = BTreeMap::new();
    let (mut number, mut first_total) = (0, None);
    loop {
        number += 1;
        let Chunk { total, items } = page(number, size).await?;
        if let Err(error) = check_length(total, limits) {
            return Ok(Attempt::Refused(error));
        }
        let (before, listed) = (found.len(), items.len());
        found.extend(items);
        let is_steady = total == *first_total.get_or_insert(total) && found.len() == before + listed;
        if is_steady && found.len() == total {
            return Ok(Attempt::Whole(found));
        }
        if !is_steady || listed == 0 || found.len() > total {
            return Ok(Attempt::Torn { total });
        }
    }
}
