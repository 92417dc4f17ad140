//! The answers to requests about the cluster itself.

use std::collections::BTreeMap;

use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_protocol::cluster::{
    ClusterStatus, NodeStatus, Reply, Request, TokenInfo, WorkerStatus,
};
use parhive_protocol::membership::{MAX_WORKERS, NodeControl, ToMember, check_name};
use parhive_protocol::{Access, random_bytes};
use parhive_store::now;
use parhive_sys::machine::host_name;

use crate::caller::TokenKind;
use crate::journal::StoredToken;
use crate::manager::{Manager, ServicePhase};

pub fn unknown_request() -> Error {
    Error::new(ErrorId::ManagerUnknownRequest, "this job manager is too old for that. Upgrade it.")
}

impl Manager {
    pub fn administer(&mut self, request: Request) -> Result<Reply> {
        let mut reply = Reply::default();
        match request {
            Request::Cluster(()) => reply.cluster = Some(self.cluster_status()),
            Request::Pause(paused) => {
                self.journal.set_fact("paused", &paused)?;
                self.queue.set_paused(paused);
            }
            Request::Invite(grant) => {
                check_name(grant.role().name(), &grant.name)?;
                let token = random_bytes::<32>().to_vec();
                self.journal.add_token(&token, grant.role, &grant.name, now())?;
                self.read_revocations()?;
                reply.ticket = Access { tokens: vec![token], ..self.access.clone() }.to_ticket();
            }
            Request::ListTokens(()) => {
                let public = |StoredToken { id, role, name, created, revoked }| TokenInfo {
                    id,
                    role,
                    name,
                    created,
                    revoked,
                };
                reply.tokens = self.journal.tokens()?.into_iter().map(public).collect();
            }
            Request::Revoke(id) => {
                if !self.journal.revoke(id, now())? {
                    fail!(
                        ErrorId::TokenNotFound,
                        "there is no token {id}. List them: parhive tokens"
                    );
                }
                self.read_revocations()?;
                self.disconnect_nodes_with(TokenKind::Issued(id));
            }
            Request::Stop(drains) => self.stop(drains),
            Request::ControlNode(order) => self.control_node(order)?,
            _ => return Err(unknown_request()),
        }
        Ok(reply)
    }

    pub fn stop(&mut self, drains: bool) {
        let is_waiting = drains && self.phase != ServicePhase::Stopping;
        self.phase = if is_waiting { ServicePhase::Draining } else { ServicePhase::Stopping };
        self.signals.has_changed.notify_one();
    }

    fn control_node(&mut self, order: NodeControl) -> Result<()> {
        let name = order.node.clone();
        if order.stops && self.members.lost.remove(&name).is_some() {
            return Ok(());
        }
        let Some(node) = self.queue.nodes().get(&name).filter(|node| node.is_connected) else {
            let known = units::quoted_list(self.members.connected.keys());
            fail!(
                ErrorId::NodeNotFound,
                "no node named '{name}' is connected. Those that are: {known}."
            );
        };
        order.add.iter().try_for_each(|worker| check_name("worker", worker))?;
        if order.size.map_or(node.workers.len(), |size| size as usize) + order.add.len()
            > MAX_WORKERS
        {
            fail!(ErrorId::NodeTooManyWorkers, "a node can have at most {MAX_WORKERS} workers.");
        }
        self.members.send(&name, ToMember::Control(order));
        Ok(())
    }

    fn cluster_status(&self) -> ClusterStatus {
        let mut shunned = self.queue.unusable_nodes();
        let nodes = self.queue.nodes().iter().map(|(name, node)| {
            let mut workers: BTreeMap<_, _> =
                node.workers.iter().map(|worker| (worker, None)).collect();
            workers.extend(node.running.iter().map(|(&attempt, it)| (&it.worker, Some(attempt))));
            let status =
                |(name, running): (&String, _)| WorkerStatus { name: name.clone(), running };
            let member = self.members.connected.get(name);
            NodeStatus {
                name: name.clone(),
                host: node.host.clone(),
                is_connected: node.is_connected,
                is_draining: node.availability.is_draining,
                size: node.workers.len() as u32,
                properties: node.properties.clone(),
                reserved_memory: node.reserved_memory(),
                low_memory: node.availability.low_memory,
                endpoint: member.map(|member| member.endpoint.clone()).unwrap_or_default(),
                unusable_by: shunned.remove(name).unwrap_or_default(),
                workers: workers.into_iter().map(status).collect(),
                address: member.map(|member| member.address.clone()).unwrap_or_default(),
            }
        });
        ClusterStatus {
            name: self.access.name.clone(),
            host: host_name(),
            addresses: self.access.addresses.clone(),
            is_paused: self.queue.is_paused(),
            is_draining: self.phase != ServicePhase::Serving,
            nodes: nodes.collect(),
            started: self.started,
            storage_error: self.recent_storage_error().unwrap_or_default(),
            process_id: std::process::id(),
            now: now(),
            lost_nodes: self.members.lost.clone(),
        }
    }
}
