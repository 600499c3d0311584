//! Clients and servers in this process, with real git and real folders.

mod audience;
mod cuts;
mod folders;
mod founding;
mod handouts;
mod model;
mod projects;
mod purge;
mod readers;
mod server;
mod settings;
mod support;
