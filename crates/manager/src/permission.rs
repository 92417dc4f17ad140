//! Who a caller is, and what each role may ask.

use parhive_core::model::JobId;
use parhive_core::{Error, ErrorId, Result, fail};
use parhive_protocol::Role;
use parhive_protocol::cluster::Request;
use parhive_transport::Credential;

use crate::caller::{Caller, Warrant};
use crate::manager::Manager;

// RENAME: Permission
enum Need {
    Nothing,
    Account,
    Owner(JobId),
    OwnerOrNode(JobId),
    Node,
    Admin,
}

// RENAME: required_permission
fn need(request: &Request) -> Need {
    use Request::*;
    match request {
        Cluster(()) => Need::Nothing,
        CreateJob(_) | Jobs(()) | Job(_) | Examine(_) => Need::Account,
        TaskIds(job) | Log(job) | Promote(job) | Demote(job) | Retry(job) => Need::Owner(*job),
        EditJob(it) => Need::Owner(it.job),
        AddTasks(it) => Need::Owner(it.job),
        EditTask(it) => Need::Owner(it.job),
        Remark(it) => Need::Owner(it.job),
        Submit(it) | Rehearse(it) => Need::Owner(it.job),
        Cancel(it) => Need::Owner(it.target.job),
        Delete(it) => Need::Owner(it.job),
        Tasks(it) => Need::Owner(it.job),
        Tunnel(it) => Need::Owner(it.job),
        Wait(it) | Hold(it) => Need::Owner(it.target.job),
        Output(it) => Need::Owner(it.target.job),
        Put(it) | Get(it) => Need::OwnerOrNode(it.job),
        Join(_) | Direct(_) | Answer(_) => Need::Node,
        Pause(_) | Invite(_) | Grants(()) | Revoke(_) | Stop(_) => Need::Admin,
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
        let (role, name, warrant) = match credential.job {
            0 if is_derived => (Role::Admin, self.admin.clone(), Warrant::Own),
            job if is_derived => {
                (Role::User, self.queue.progress(job)?.0.owner.clone(), Warrant::Job(job))
            }
            _ => {
                let grant = self.journal.grant_of(&credential.token)?;
                let grant = grant.ok_or_else(|| self.bad_token("it did not give it out"))?;
                let role = Role::try_from(grant.role).unwrap_or(Role::Node);
                (role, grant.name, Warrant::Grant(grant.id))
            }
        };
        self.check_warrant(warrant).map(|()| Caller { role, name, warrant })
    }

    // RENAME: check_token
    fn check_warrant(&self, warrant: Warrant) -> Result<()> {
        match warrant {
            Warrant::Grant(id) if self.revoked.contains(&id) => {
                Err(self.bad_token("it is revoked"))
            }
            Warrant::Job(job) if !self.queue.progress(job)?.0.state().is_active() => {
                Err(self.bad_token("its job is over"))
            }
            _ => Ok(()),
        }
    }

    pub fn authorize(&self, caller: &Caller, request: &Request) -> Result<()> {
        self.check_warrant(caller.warrant)?;
        let wanted = match (need(request), caller.role) {
            (Need::Owner(job) | Need::OwnerOrNode(job), Role::Admin | Role::User) => {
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
            (Need::OwnerOrNode(job), Role::Node) => return self.queue.progress(job).map(drop),
            (Need::Nothing, _) | (_, Role::Admin) => return Ok(()),
            (Need::Account, Role::User) | (Need::Node, Role::Node) => return Ok(()),
            (Need::Account | Need::Owner(_), _) => "a user",
            (Need::Node, _) => "a node or an admin",
            (Need::Admin, _) => "an admin",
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
