//! Explains a key that YAML puts in the wrong object, because it is indented too little.

use super::{Member, Node, Source, Value};
use crate::text::quote;

/// The objects in YAML's block style that have been read so far.
#[derive(Default)]
pub(super) struct Blocks(Vec<Block>);

struct Block {
    /// The offset of its first key.
    start: usize,
    end: usize,
    /// `None` if its keys are the author's own names.
    keys: Option<Vec<&'static str>>,
}

impl Blocks {
    pub(super) fn add(&mut self, source: &Source, node: &Node, keys: Option<&[&'static str]>) {
        let is_flow = source.text().get(node.span.start..).is_some_and(|it| it.starts_with('{'));
        if let Some(first) = node.members().first().filter(|_| !is_flow) {
            let keys = keys.map(<[_]>::to_vec);
            self.0.push(Block { start: first.key_span.start, end: node.span.end, keys });
        }
    }

    /// Help for a key that an object just above it would take. `before` is the member before it.
    pub(super) fn taking(&self, source: &Source, before: &Member, key: &str) -> Option<String> {
        let takes = |block: &&Block| block.keys.as_ref().is_some_and(|keys| keys.contains(&key));
        let block = self.ending_with(before).find(takes)?;
        Some(format!("it is indented too little: {}", block.line_up(source)))
    }

    /// Help for a key that could be the first in `before`, or one more of the author's names there.
    pub(super) fn open_to(&self, source: &Source, before: &Member) -> Option<String> {
        let how = match before.node.value {
            Value::Null => "indent it further than that key".into(),
            _ => self.ending_with(before).find(|block| block.keys.is_none())?.line_up(source),
        };
        Some(format!("if it belongs under {}, {how}", quote(&before.key)))
    }

    /// The objects inside a member that end where it does, the innermost first.
    fn ending_with(&self, member: &Member) -> impl Iterator<Item = &Block> {
        let (start, end) = (member.key_span.end, member.node.span.end);
        self.0.iter().filter(move |block| block.start >= start && block.end == end)
    }
}

impl Block {
    fn line_up(&self, source: &Source) -> String {
        let (line, column) = source.place(self.start);
        format!("start it with {} spaces, to line up with line {line}", column - 1)
    }
}
