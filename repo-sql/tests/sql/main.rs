//! Tests on real Postgres, MySQL, MariaDB and SQLite. Each is written once, and listed here.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod access;
mod agentscope;
mod cost;
mod damage;
mod database;
mod fixtures;
mod interruptions;
mod limits;
mod notifications;
mod outages;
mod proxy;
mod refreshing;
mod settings;
mod skills;
mod storage;
mod stored_format;

/// Makes a `#[test]` of each `async fn(Database)`, in a module that has a constant `SERVER`.
macro_rules! tests {
    ($attributes:tt $($module:ident::{$($test:ident),* $(,)?}),* $(,)?) => {
        $($(tests! { @one $attributes $module::$test })*)*
    };
    (@one [$($attribute:tt)*] $module:ident::$test:ident) => {
        #[test]
        $($attribute)*
        fn $test() {
            let name = concat!(module_path!(), "::", stringify!($test));
            crate::database::run(SERVER, name, crate::$module::$test);
        }
    };
}

macro_rules! on_every_database {
    ($($attribute:tt)*) => {
        mod suite {
            use crate::fixtures::{empty, holding};

            skillstack_core::reader_suite!(|packages| holding(super::SERVER, packages), $($attribute)*);
            skillstack_core::writer_suite!(|| empty(super::SERVER), $($attribute)*);
        }

        tests! {
            [$($attribute)*]
            storage::{
                reading_creates_nothing_and_names_migrate,
                eight_processes_migrate_and_write_at_once,
                a_file_of_ten_mebibytes_is_stored_once,
                ids_compare_as_the_core_compares_them,
                scopes_and_prefixes_keep_skills_apart,
                a_hosts_pool_of_one_connection_is_enough,
                limits_cost_only_the_skill_that_is_past_them,
                history_keeps_messages_and_times,
                a_removed_skill_is_found_by_the_name_that_it_last_had,
            },
            stored_format::{
                tables_of_format_1_open_whole,
                new_tables_have_the_columns_of_format_1,
                a_newer_format_is_refused_only_where_it_says_so,
            },
            limits::{
                a_row_past_a_limit_costs_its_skill_and_stays_on_the_server,
                skills_that_the_scope_does_not_count_are_refused_too,
            },
            refreshing::{
                a_refresh_reads_only_the_changed_skills,
                a_late_replica_notices_a_removal_after_clean_up,
                a_restored_backup_is_noticed,
                tables_that_are_made_again_are_noticed,
                no_refresh_misses_a_racing_write,
            },
            damage::{a_damaged_row_costs_one_skill, clean_up_spares_a_blob_that_a_writer_reuses},
            interruptions::{a_dropped_write_leaks_nothing, a_killed_writer_leaves_a_whole_skill},
        }
    };
}

macro_rules! on_a_server {
    ($name:ident, $Server:ident, $($more:tt)*) => {
        mod $name {
            use skillstack_test_support::Server;

            const SERVER: Option<Server> = Some(Server::$Server);

            on_every_database!(#[ignore = "needs a database server; run scripts/test"]);

            tests! {
                [#[ignore = "needs a database server; run scripts/test"]]
                access::{
                    select_alone_is_enough_to_read,
                    writing_needs_no_right_to_create_tables,
                    a_wrong_password_or_database_is_named,
                    tls_is_negotiated_and_verified,
                    a_schema_is_created_and_kept_apart,
                },
                cost::{
                    batches_take_a_few_round_trips,
                    listing_reads_no_body_and_no_unchanged_skill,
                    an_unchanged_refresh_waits_for_one_round_trip,
                },
                interruptions::{a_write_cut_off_at_any_point_leaves_a_whole_skill},
                outages::{a_layer_recovers_from_each_outage, connections_that_go_silent_are_replaced},
                agentscope::{
                    both_shapes_are_read_and_an_upgrade_is_noticed,
                    every_sample_that_the_tables_can_hold_is_read,
                    a_manual_update_is_noticed,
                    a_bad_row_costs_only_its_skill,
                    rows_past_a_limit_are_refused_by_name_and_stay_on_the_server,
                    many_skills_take_a_few_round_trips,
                    rows_that_people_inserted_are_read,
                    the_tables_can_have_other_names,
                },
                $($more)*
            }
        }
    };
}

on_a_server!(
    postgres,
    Postgres,
    notifications::{scopes_share_one_listening_connection, a_write_reaches_another_replicas_snapshot}
);
on_a_server!(mysql, MySql,);
on_a_server!(mariadb, MariaDb, storage::{a_file_past_the_servers_packet_is_refused_by_name});

// One of the suite's samples has NUL in its instructions, which Postgres's text cannot hold.
mod agentscope_suite {
    use skillstack_test_support::Server;

    skillstack_core::reader_suite!(
        |packages| crate::agentscope::holding(Server::MySql, packages),
        #[ignore = "needs MySQL; run scripts/test"]
    );
}

mod sqlite {
    const SERVER: Option<skillstack_test_support::Server> = None;

    on_every_database!();

    tests! {
        []
        storage::{a_file_that_is_no_database_is_left_alone},
    }

    tests! {
        [#[cfg_attr(windows, ignore = "Windows replaces no file that is open")]]
        storage::{a_replaced_sqlite_file_is_noticed},
    }
}
