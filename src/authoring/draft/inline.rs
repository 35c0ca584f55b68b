//! Makes one text of a config and the files that its policies name, with the comments of each.

use super::part::{indented, with_yaml_comments};
use super::{Draft, EditError};
use crate::config::Config;
use crate::config::live::is_live_key;
use crate::document::{Node, Reader, Source, Value};

/// A config that names no file.
#[non_exhaustive]
pub struct Inlined {
    /// Its text.
    pub text: String,
    /// Whether some file's comments could not be kept, as those of YAML inside JSON cannot.
    pub has_lost_comments: bool,
}

struct Inliner<I> {
    include: I,
    has_lost_comments: bool,
}

impl Draft {
    /// Puts each file that a policy names in the place of its path. Only the policies are checked,
    /// since the grants may name servers that the text leaves out. `include` is as for
    /// [`Config::load_with`].
    pub fn inline_files(
        mut self,
        mut include: impl FnMut(&str) -> Result<Source, String>,
    ) -> Result<Inlined, EditError> {
        let mut policies = self.root.clone();
        if let Value::Object(members) = &mut policies.value {
            members.retain(|it| it.key == "version" || is_live_key(&it.key) && it.key != "grants");
        }
        policies.set(&["live"], Value::Bool(true));
        let mut reader = Reader::new(&self.source);
        let config = Config::from_tree(&mut reader, &policies, &mut include, false);
        let (config, _) = reader.finish(config)?;

        let mut inliner = Inliner { include, has_lost_comments: false };
        let bundled = config.document();
        inliner.policy(&mut self, &[], bundled, "")?;
        for member in bundled.get("policies").map_or(&[][..], Node::members) {
            match self.at(&["policies", &member.key])?.as_str() {
                Some(path) => {
                    let part = inliner.file(path, &member.node, "")?;
                    inliner.put(&mut self, &["policies"], &member.key, &part)?;
                }
                None => inliner.policy(&mut self, &["policies", &member.key], &member.node, "")?,
            }
        }
        Ok(Inlined { text: self.text().into(), has_lost_comments: inliner.has_lost_comments })
    }
}

impl<I: FnMut(&str) -> Result<Source, String>> Inliner<I> {
    /// The policy in a file. `bundled` is that policy as it has loaded, with no path in it.
    fn file(&mut self, path: &str, bundled: &Node, folder: &str) -> Result<Draft, EditError> {
        let is_absolute = std::path::Path::new(path).is_absolute();
        let path = format!("{}{path}", if is_absolute { "" } else { folder });
        let mut draft = Draft::parse((self.include)(&path).map_err(|_| EditError::Layout)?)?;
        let folder = path.trim_end_matches(|c| !std::path::is_separator(c));
        self.policy(&mut draft, &[], bundled, folder)?;
        Ok(draft)
    }

    /// Replaces the paths in the policy at `at`.
    fn policy(
        &mut self,
        draft: &mut Draft,
        at: &[&str],
        bundled: &Node,
        folder: &str,
    ) -> Result<(), EditError> {
        let written = draft.at(at)?.clone();
        for list in written.get("lists").map_or(&[][..], Node::members) {
            let entries = bundled.get("lists").and_then(|lists| lists.get(&list.key));
            if let Some(entries) = entries.filter(|_| list.node.get("file").is_some()) {
                self.put(draft, &[at, &["lists"]].concat(), &list.key, &parse(entries.pretty())?)?;
            }
        }
        let Some((bases, loaded)) = written.get("extends").zip(bundled.get("extends")) else {
            return Ok(());
        };
        let pairs = bases.one_or_many().iter().zip(loaded.items());
        if pairs.clone().all(|(base, loaded)| base.canonical() == loaded.canonical()) {
            return Ok(());
        }
        let mut list = String::new();
        for (base, loaded) in pairs {
            let text = match base.as_str() {
                Some(path) => with_yaml_comments(self.file(path, loaded, folder)?.text()),
                None => loaded.pretty(),
            };
            list += &format!("- {}\n", indented(text.trim_start_matches("---").trim(), "  "));
        }
        let part = parse(list).or_else(|_| {
            self.has_lost_comments = true;
            parse(loaded.pretty())
        });
        self.put(draft, at, "extends", &part?)
    }

    fn put(
        &mut self,
        draft: &mut Draft,
        at: &[&str],
        key: &str,
        part: &Draft,
    ) -> Result<(), EditError> {
        self.has_lost_comments |= !draft.put(at, key, part)?;
        Ok(())
    }
}

fn parse(text: String) -> Result<Draft, EditError> {
    Ok(Draft::parse(Source::new("part.yaml", text))?)
}
