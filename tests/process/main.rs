//! Runs the installed package in real Octave processes.

mod access;
mod command_line;
mod commands;
mod docs;
mod full_disk;
mod job_folders;
mod lab;
mod lifecycle;
mod lost_nodes;
mod machine;
mod manager_crashes;
mod octave_jobs;
mod process_trees;
mod queue_order;
mod sandbox;
mod services;
mod suites;
mod terminal;
mod user;
