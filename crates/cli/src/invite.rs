//! `parhive invite`, `tokens` and `revoke`

use std::io::IsTerminal;

use parhive_core::{ErrorId, Result, fail};
use parhive_interp::dates::{self, rfc3339};
use parhive_protocol::cluster::{Request, TokenInfo};
use parhive_protocol::{Access, Role};
use parhive_report::tables;

use crate::selection::ClusterArgs;
use crate::terminal;

/// Print a ticket that lets a user or a node join the cluster
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: ClusterArgs,
    #[command(flatten)]
    holder: Holder,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Holder {
    /// For a user, whose jobs carry this name
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// For any number of nodes; the name only labels the token
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "nodes")]
    node: Option<String>,
    /// For another admin
    #[arg(long, value_name = "NAME")]
    admin: Option<String>,
}

/// List the tokens that tickets have given out
#[derive(clap::Args)]
pub struct Tokens {
    #[command(flatten)]
    selection: ClusterArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Shut out whoever holds a token, at once
#[derive(clap::Args)]
pub struct Revoke {
    #[command(flatten)]
    selection: ClusterArgs,
    /// A token's number, or a name for all tokens that have it
    token: String,
}

pub fn run(Arguments { selection, holder: Holder { user, node, admin } }: Arguments) -> Result<()> {
    let holders = Role::ALL.into_iter().zip([admin, user, node]);
    let (role, name) = holders.filter_map(|(role, name)| Some((role, name?))).next_back().unzip();
    let (role, name) = (role.unwrap_or(Role::User).into(), name.unwrap_or_default());
    let ticket = selection
        .manager()?
        .ask(Request::Invite(TokenInfo { role, name, ..TokenInfo::default() }))?
        .ticket;
    terminal::print(format!("{ticket}\n"));
    if std::io::stdout().is_terminal() {
        terminal::remark("\nIt is a password. On the other machine, run: parhive join -");
        if Access::from_ticket(&ticket)?.is_for_one_machine() {
            terminal::remark(
                "Only this machine can use it: start the manager with --listen 0.0.0.0",
            );
        }
    }
    Ok(())
}

#[derive(serde::Serialize)]
struct TokenJson {
    id: u64,
    role: &'static str,
    name: String,
    created: Option<String>,
    revoked: Option<String>,
}

pub fn list(Tokens { selection, json }: Tokens) -> Result<()> {
    let grants = selection.manager()?.ask(Request::ListTokens(()))?.tokens;
    if json {
        terminal::print_json_array(grants.into_iter().map(|token| TokenJson {
            id: token.id,
            role: token.role().name(),
            name: token.name,
            created: rfc3339(token.created),
            revoked: rfc3339(token.revoked),
        }));
    } else {
        let row = |it: &TokenInfo| {
            let [created, revoked] = [it.created, it.revoked].map(dates::local_time);
            [it.id.to_string(), it.role().name().into(), it.name.clone(), created, revoked]
        };
        terminal::print(tables::table(
            ["Token", "Role", "Name", "Created", "Revoked"],
            grants.iter().map(row),
        ));
    }
    Ok(())
}

pub fn revoke(Revoke { selection, token }: Revoke) -> Result<()> {
    let cluster = selection.manager()?;
    let grants = cluster.ask(Request::ListTokens(()))?.tokens;
    let by_number = grants.iter().find(|grant| token.parse() == Ok(grant.id));
    let named: Vec<_> = by_number
        .map_or_else(|| grants.iter().filter(|it| it.name == token).collect(), |it| vec![it]);
    if named.is_empty() {
        fail!(
            ErrorId::TokenNotFound,
            "no token has the number or name '{token}'. List them: parhive tokens"
        );
    }
    named.into_iter().try_for_each(|grant| {
        cluster.send(Request::Revoke(grant.id))?;
        terminal::remark(&format!(
            "Revoked token {}, of the {} {}.",
            grant.id,
            grant.role().name(),
            grant.name
        ));
        Ok(())
    })
}
