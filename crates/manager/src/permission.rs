//! Who a caller is, and what each role may ask.

use std::collections::BTreeSet;

use parhive_core::model::JobId;
use parhive_core::{Error, ErrorId, Result, fail};
use parhive_protocol::Role;
use parhive_protocol::cluster::Request;
use parhive_transport::Credential;

use crate::caller::{Caller, TokenKind};
use crate::journal::StoredToken;
use crate::manager::Manager;

enum Permission {
    Nothing,
    Account,
    Owner(JobId),
    OwnerOrNode(JobId),
    Node,
    Admin,
}

fn required_permission(request: &Request) -> Permission {
    use Request::*;
    match request {
        Cluster(()) => Permission::Nothing,
        CreateJob(_) | ListJobs(()) | GetJob(_) | Inspect(_) => Permission::Account,
        TaskIds(job) | Log(job) | Promote(job) | Demote(job) | Retry(job) => {
            Permission::Owner(*job)
        }
        EditJob(it) => Permission::Owner(it.job),
        AddTasks(it) => Permission::Owner(it.job),
        EditTask(it) => Permission::Owner(it.job),
        Entries(it) => Permission::Owner(it.job),
        AppendLog(it) => Permission::Owner(it.job),
        Submit(it) | DryRun(it) => Permission::Owner(it.job),
        Cancel(it) => Permission::Owner(it.target.job),
        Delete(it) => Permission::Owner(it.job),
        Tasks(it) => Permission::Owner(it.job),
        Tunnel(it) => Permission::Owner(it.job),
        Wait(it) | RenewLease(it) => Permission::Owner(it.target.job),
        Output(it) => Permission::Owner(it.target.job),
        PutBlob(it) | GetBlob(it) => Permission::OwnerOrNode(it.job),
        Join(_) | ControlNode(_) | AcceptTunnel(_) => Permission::Node,
        Pause(_) | Invite(_) | ListTokens(()) | Revoke(_) | Stop(_) => Permission::Admin,
    }
}

impl Manager {
    fn bad_token(&self, how: &str) -> Error {
        let message = format!(
            "the job manager {} refuses this token: {how}. Ask its admin for a new ticket from \
             'parhive invite', and run: parhive join -",
            self.access.name
        );
        Error::new(ErrorId::ManagerBadToken, message)
    }

    pub fn authenticate(&self, credential: &Credential) -> Result<Caller> {
        let is_derived = self.identity.token(credential.job) == credential.token;
        let (role, name, token) = match credential.job {
            0 if is_derived => (Role::Admin, self.admin.clone(), TokenKind::ManagerAccount),
            job if is_derived => {
                (Role::User, self.queue.progress(job)?.0.owner.clone(), TokenKind::Job(job))
            }
            _ => {
                let grant = self.journal.find_token(&credential.token)?;
                let grant = grant.ok_or_else(|| self.bad_token("it did not give it out"))?;
                let role = Role::try_from(grant.role).unwrap_or(Role::Node);
                (role, grant.name, TokenKind::Issued(grant.id))
            }
        };
        self.check_token(token).map(|()| Caller { role, name, token })
    }

    /// Call this whenever the journal's tokens have changed.
    pub fn read_revocations(&mut self) -> Result<()> {
        let (revoked, valid): (Vec<_>, Vec<_>) =
            self.journal.tokens()?.into_iter().partition(|token| token.revoked != 0);
        let users = |tokens: &[StoredToken]| -> BTreeSet<String> {
            let of_users = tokens.iter().filter(|token| token.role != i32::from(Role::Node));
            of_users.map(|token| token.name.clone()).collect()
        };
        self.revoked = revoked.iter().map(|token| token.id).collect();
        self.revoked_users = &users(&revoked) - &users(&valid);
        // The manager's own account needs no ticket.
        self.revoked_users.remove(&self.admin);
        Ok(())
    }

    fn check_token(&self, token: TokenKind) -> Result<()> {
        match token {
            TokenKind::Issued(id) if self.revoked.contains(&id) => {
                Err(self.bad_token("it is revoked"))
            }
            TokenKind::Job(job) if !self.queue.progress(job)?.0.state().is_active() => {
                Err(self.bad_token("its job is over"))
            }
            TokenKind::Job(job)
                if self.revoked_users.contains(&self.queue.progress(job)?.0.owner) =>
            {
                Err(self.bad_token("its job's owner is revoked"))
            }
            _ => Ok(()),
        }
    }

    pub fn authorize(&self, caller: &Caller, request: &Request) -> Result<()> {
        self.check_token(caller.token)?;
        let wanted = match (required_permission(request), caller.role) {
            (Permission::Owner(job) | Permission::OwnerOrNode(job), Role::Admin | Role::User) => {
                let owner = &self.queue.progress(job)?.0.owner;
                if !caller.may_read(owner) {
                    fail!(
                        ErrorId::ManagerForbidden,
                        "job {job} belongs to {owner}, and you are {}. Ask its owner or an admin.",
                        caller.name
                    );
                }
                return Ok(());
            }
            (Permission::OwnerOrNode(job), Role::Node) => {
                return self.queue.progress(job).map(drop);
            }
            (Permission::Nothing, _) | (_, Role::Admin) => return Ok(()),
            (Permission::Account, Role::User) | (Permission::Node, Role::Node) => return Ok(()),
            (Permission::Account | Permission::Owner(_), _) => "a user",
            (Permission::Node, _) => "a node or an admin",
            (Permission::Admin, _) => "an admin",
        };
        fail!(
            ErrorId::ManagerForbidden,
            "on the job manager {}, only {wanted} may do that, and this token has the role {}. Ask \
             the admin to do it, or for a ticket to use with 'parhive join'.",
            self.access.name,
            caller.role.name()
        )
    }
}
