//! The test suite that every backend runs.
//!
//! [`reader_suite!`] and [`writer_suite!`] make one `#[test]` for each behaviour that the stack relies
//! on. Each test calls an async function of yours for a fresh [`Fixture`], on a runtime of its own.
//!
//! ```
//! use skillstack_core::{
//!     MemoryRepository, Package,
//!     backend::Context,
//!     testing::{Fixture, reader_suite, writer_suite},
//! };
//!
//! async fn holding(packages: Vec<Package>) -> Fixture {
//!     Fixture::new(MemoryRepository::from_iter(packages))
//! }
//!
//! async fn empty() -> Fixture {
//!     let repository = MemoryRepository::new();
//!     Fixture::new(repository.clone()).with_second_client(repository, Context::default())
//! }
//!
//! reader_suite!(holding);
//! writer_suite!(empty, #[ignore = "attributes go on every test"]);
//! ```
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod client;
mod fixture;
mod samples;

// The macros name these tests from the caller's crate.
#[doc(hidden)]
pub mod following;
#[doc(hidden)]
pub mod racing;
#[doc(hidden)]
pub mod reading;
#[doc(hidden)]
pub mod refusing;
#[doc(hidden)]
pub mod restoring;
#[doc(hidden)]
pub mod writing;

use std::time::Duration;

pub use fixture::Fixture;
pub use samples::{samples, write_folders};

#[doc(inline)]
pub use crate::{reader_suite, writer_suite};

/// Ends a test that hangs.
const TIME_LIMIT: Duration = Duration::from_secs(900);

/// Makes the tests that every backend passes.
///
/// Takes an `async fn(Vec<Package>) -> Fixture` whose repository holds the given packages, which are
/// always the [`samples`](crate::testing::samples()), and then any attributes to put on each test.
#[macro_export]
macro_rules! reader_suite {
    ($fixture:expr $(, $(#[$attribute:meta])*)?) => {
        $crate::suite_tests! {
            ($fixture)($crate::testing::samples()), [$($(#[$attribute])*)?],
            reading::lists_each_skill_once,
            reading::reads_a_skill_without_files,
            reading::reads_binary_empty_nested_and_executable_files,
            reading::reads_crlf_and_a_byte_order_mark,
            reading::reads_emoji,
            reading::reads_nul,
            reading::reads_utf16,
            reading::reads_a_chinese_name,
            reading::reads_a_nameless_skill_under_its_folders_name,
            reading::a_broken_skill_costs_only_itself,
            reading::an_oversized_skill_md_costs_only_its_skill,
            reading::an_unchanged_source_lists_the_same,
            reading::an_unchanged_skill_keeps_its_revision,
            reading::a_kept_listing_serves_the_next_calls,
            reading::bulk_loads_equal_single_ones,
            reading::bulk_reads_equal_single_ones,
        }
    };
}

/// Makes the tests that every backend with a writer passes.
///
/// Takes an `async fn() -> Fixture` whose store is empty or not yet created, and then any attributes
/// to put on each test.
#[macro_export]
macro_rules! writer_suite {
    ($fixture:expr $(, $(#[$attribute:meta])*)?) => {
        $crate::suite_tests! {
            ($fixture)(), [$($(#[$attribute])*)?],
            writing::a_new_store_is_empty,
            writing::writes_every_sample_byte_for_byte,
            writing::writes_a_file_as_large_as_the_limit,
            writing::writes_a_skill_md_that_is_empty_or_no_text,
            writing::writes_awkward_and_similar_paths,
            writing::nameless_skills_keep_awkward_names,
            writing::similar_names_stay_apart,
            writing::a_write_gives_the_revision_that_readers_see,
            writing::replacing_leaves_nothing_of_the_old_skill,
            writing::putting_a_file_touches_no_other,
            writing::deleting_a_file_touches_no_other,
            writing::a_removed_skill_is_gone_and_can_be_created_again,
            writing::a_broken_skill_can_be_repaired,
            writing::a_broken_skill_can_be_removed,
            writing::a_batch_applies_changes_of_every_kind,
            writing::migrating_again_changes_nothing,
            refusing::creating_an_existing_skill_conflicts,
            refusing::a_stale_revision_conflicts,
            refusing::an_edit_of_any_file_makes_a_revision_stale,
            refusing::the_revision_of_a_removed_skill_conflicts,
            refusing::changing_a_missing_skill_is_not_found,
            refusing::deleting_skill_md_or_a_missing_file_is_refused,
            refusing::a_refused_batch_writes_nothing,
            refusing::a_batch_that_writes_a_skill_twice_is_refused,
            refusing::colliding_paths_are_refused,
            refusing::a_write_past_a_limit_is_refused,
            following::the_next_listing_shows_each_change,
            following::revisions_and_whole_stamps_move_with_any_file,
            following::a_write_leaves_other_skills_at_their_revision,
            following::an_old_entry_loads_as_its_stamp_promises,
            following::an_old_manifest_reads_old_files_or_fails_as_changed,
            following::a_change_is_signalled_or_polled_for,
            restoring::history_is_newest_first_without_the_current_version,
            restoring::a_restore_can_be_undone,
            restoring::an_edit_of_one_file_can_be_undone,
            restoring::a_removed_skill_can_be_restored,
            restoring::only_a_skills_own_versions_can_be_restored,
            restoring::garbage_collection_spares_recent_history,
            restoring::garbage_collection_spares_what_is_current,
            racing::one_of_racing_creators_wins,
            racing::racing_writers_of_different_skills_all_win,
            racing::racing_writers_lose_no_update,
            racing::readers_never_see_a_mix_of_versions,
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! suite_tests {
    ($fixture:expr, $attributes:tt, $($module:ident::$test:ident,)*) => {
        $($crate::suite_tests! { $fixture, $attributes => $module::$test })*
    };
    ($fixture:expr, [$($attribute:tt)*] => $module:ident::$test:ident) => {
        #[test]
        $($attribute)*
        fn $test() {
            $crate::testing::run(async { $crate::testing::$module::$test(&$fixture.await).await });
        }
    };
}

#[doc(hidden)]
pub fn run(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(TIME_LIMIT, test).await }).expect("the test hangs");
}

#[cfg(test)]
mod tests;
