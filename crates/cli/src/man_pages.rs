//! `parhive man-pages`: the commands' own help, as manual pages.

use std::path::Path;
use std::{fs, io};

use clap_mangen::Man;

use crate::{admin, classic};

const SOURCE: &str = concat!("parhive ", env!("CARGO_PKG_VERSION"));

/// The page of `command`, and one for each public command below it.
fn write_tree(command: &clap::Command, folder: &Path) -> io::Result<()> {
    Man::new(command.clone()).source(SOURCE).generate_to(folder)?;
    let mut public = command.get_subcommands().filter(|below| !below.is_hide_set());
    public.try_for_each(|below| write_tree(below, folder))
}

pub fn write(parhive: clap::Command, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut parhive = parhive.disable_help_subcommand(true);
    parhive.build();
    write_tree(&parhive, folder)?;
    let alias = (admin::ALIAS, ".so man1/parhive-admin.1\n".into());
    let mut others = classic::man_pages(SOURCE).chain([alias]);
    others.try_for_each(|(name, page)| fs::write(folder.join(format!("{name}.1")), page))
}
