//! The program that a server runs as, for the hosts that start one.

use super::server::Template;
use crate::document::{Fields, Reader};
use crate::text::quote;

/// A server's `command`, `args`, `env` and `cwd`. Its secrets are not looked up yet.
#[derive(Debug, PartialEq)]
pub(crate) struct CommandTemplate {
    pub(crate) program: Template,
    pub(crate) args: Vec<Template>,
    pub(crate) env: Vec<(String, Template)>,
    pub(crate) cwd: Option<Template>,
}

impl CommandTemplate {
    /// `None` for a server that has no `command`.
    pub(super) fn read(reader: &mut Reader<'_>, fields: &mut Fields<'_>) -> Option<Self> {
        let [args, env, cwd] = ["args", "env", "cwd"].map(|key| fields.optional(key));
        let Some(command) = fields.optional("command") else {
            for stray in [args, env, cwd].into_iter().flatten() {
                reader
                    .error(&stray.span, "\"args\", \"env\" and \"cwd\" go with \"command\"")
                    .help("add \"command\", or remove this");
            }
            return None;
        };
        let http_keys = ["url", "service", "headers", "pass_authorization"];
        for stray in http_keys.into_iter().filter_map(|key| fields.optional(key)) {
            reader
                .error(&stray.span, "a server that has a \"command\" is not reached over HTTP")
                .help("remove this, or \"command\"");
        }
        if command.as_str().is_some_and(|program| program.trim().is_empty()) {
            reader.expected(command, "a program").help("such as \"uvx\"");
        }
        let program = Template::read(reader, command);
        let args = reader.list(args, |reader, _, item| Template::read(reader, item));
        let env = reader.entries(env).into_iter().filter_map(|member| {
            if member.key.is_empty() || member.key.contains(|c: char| c == '=' || c.is_control()) {
                let message = format!("{} cannot be a variable's name", quote(&member.key));
                reader.error(&member.key_span, message).help("write NAME: \"value\"");
            }
            Some((member.key.clone(), Template::read(reader, &member.node)?))
        });
        let env = env.collect();
        let cwd = cwd.and_then(|node| Template::read(reader, node));
        Some(Self { program: program?, args, env, cwd })
    }
}
