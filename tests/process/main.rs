//! Runs the installed package in real Octave processes.

mod access;
mod classic;
mod cluster_pools;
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
mod network;
mod octave_jobs;
mod process_trees;
mod queue_order;
mod sandbox;
mod separate_machines;
mod services;
mod stored_formats;
mod suites;
mod systemd;
mod terminal;
mod user;
