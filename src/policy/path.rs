//! Paths into a call, and the values that they find.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use crate::mcp::json::{Json, Kind, Lookalike, Node};
use crate::note::{NoteId, Notes};
use crate::text::{clip, json_string, quote};
use crate::{Number, Timestamp};

/// How deep `any`, `all`, forms, the indexes of a path and `extends` may each be nested.
pub(super) const MAX_NESTING: usize = 8;

/// A path that indexes an argument or a result by a longer key is unknown.
const MAX_LOOKUP_BYTES: usize = 1_024;

/// The path of all the arguments.
pub(super) static ARGUMENTS: LazyLock<Path> =
    LazyLock::new(|| Path { text: "args".into(), root: Root::Args, steps: Vec::new() });

/// All that a condition can read.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) arguments: Option<Node<'a>>,
    pub(crate) context: &'a Context<'a>,
}

/// What is known of a message, beside its own content.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context<'a> {
    pub(crate) caller_id: &'a str,
    /// The claims of the caller's verified JWT.
    pub(crate) claims: Option<Node<'a>>,
    pub(crate) now: Timestamp,
    /// `None` until the ledger has been asked. Every note is unknown until then.
    pub(crate) notes: Option<&'a Notes>,
    /// What the call's result has for `result.` paths to read, if anything.
    pub(crate) result: Option<Node<'a>>,
    /// The result's first text block.
    pub(crate) result_text: Option<&'a str>,
    /// The key and the value of the member that a note's `each` has come to.
    pub(crate) item: Option<(&'a str, Node<'a>)>,
}

#[derive(Clone)]
pub(crate) struct Path {
    /// As the policy spells it.
    text: String,
    pub(crate) root: Root,
    pub(crate) steps: Vec<PathStep>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Root {
    Args,
    CallerId,
    Claims,
    /// The notes of this name. The path's one step, if it has any, is a note's key.
    Memory(String),
    Result,
    /// What a `capture` searches unless it has a `from`. No path can be written for it.
    ResultText,
    Item,
    /// The key of `Item`.
    Name,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum PathStep {
    Key(String),
    Index(usize),
    /// `[*]`
    Each,
    /// `[args.symbol]`: the key or index that another path finds.
    Lookup(Box<Path>),
}

/// What a path or a form found.
#[derive(Clone)]
pub(crate) enum Actual<'a> {
    /// No such key or index, or `null`.
    Absent,
    /// The value is unknown, and this is in its way.
    Blocked(String),
    Bool(bool),
    Number(Number),
    /// A number with a fraction or an exponent and over 15 digits, which most servers round.
    Rounded(Number),
    /// The text of a number that 28 digits cannot hold.
    Inexact(&'a str),
    String(Cow<'a, str>),
    List(Node<'a>),
    Object(Node<'a>),
}

/// Takes each value that is found, and breaks off once it has seen enough.
pub(super) type Visitor<'v> = &'v mut dyn FnMut(Actual<'_>) -> ControlFlow<()>;

impl Path {
    /// Reads a path, or says what is wrong with it.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        Self::parse_nested(text, 0)
    }

    pub(super) fn result_text() -> Self {
        Self { text: "the result's text".into(), root: Root::ResultText, steps: Vec::new() }
    }

    /// The name of the notes that it reads, if it reads any.
    pub(crate) fn note_name(&self) -> Option<&str> {
        if let Root::Memory(name) = &self.root { Some(name) } else { None }
    }

    pub(crate) fn reads_result(&self) -> bool {
        matches!(self.root, Root::Result | Root::ResultText)
    }

    /// Which of the notes of its name it reads, or why that cannot be told.
    pub(crate) fn note_id(&self, name: &str, call: Call<'_>) -> Result<NoteId, String> {
        let key = match self.steps.first() {
            Some(PathStep::Lookup(path)) => Some(path.key(call)?),
            Some(PathStep::Key(key)) => Some(key.clone()),
            Some(PathStep::Index(index)) => Some(index.to_string()),
            Some(PathStep::Each) | None => None,
        };
        Ok(NoteId::new(name, key.as_deref()))
    }

    pub(crate) fn has_each(&self) -> bool {
        self.steps.contains(&PathStep::Each)
    }

    /// This path, and at any depth those that it indexes by.
    pub(crate) fn with_lookups(&self) -> Vec<&Self> {
        let inner = self.steps.iter().flat_map(|step| match step {
            PathStep::Lookup(path) => path.with_lookups(),
            _ => Vec::new(),
        });
        std::iter::once(self).chain(inner).collect()
    }

    /// Visits the value, or with `[*]` each of them.
    pub(super) fn for_each<'a>(&self, call: Call<'a>, visit: Visitor<'_>) -> ControlFlow<()> {
        let text =
            |text: Option<&'a str>| text.map_or(Actual::Absent, |it| Actual::String(it.into()));
        let start = match &self.root {
            Root::Args => call.arguments,
            Root::Claims => call.context.claims,
            Root::CallerId => return visit(Actual::String(call.context.caller_id.into())),
            Root::Memory(name) => return self.visit_note(name, call, visit),
            Root::Result if call.context.result.is_some() => call.context.result,
            Root::Result => return visit(Actual::Blocked("a result with no JSON".into())),
            Root::Item => call.context.item.map(|(_, value)| value),
            Root::Name => return visit(text(call.context.item.map(|(key, _)| key))),
            Root::ResultText => return visit(text(call.context.result_text)),
        };
        // Found once here, and not again for each element of a `[*]`.
        let keys = Vec::from_iter(self.steps.iter().filter_map(|step| match step {
            PathStep::Lookup(path) => Some(path.key(call).and_then(|key| match key.len() {
                ..=MAX_LOOKUP_BYTES => Ok(key),
                _ => Err(format!("over {MAX_LOOKUP_BYTES} bytes for the key {path}")),
            })),
            _ => None,
        }));
        self.walk(start, &self.steps, &keys, visit)
    }

    fn visit_note(&self, name: &str, call: Call<'_>, visit: Visitor<'_>) -> ControlFlow<()> {
        let id = match self.note_id(name, call) {
            Ok(id) => id,
            Err(obstacle) => return visit(Actual::Blocked(obstacle)),
        };
        let note = call.context.notes.filter(|it| it.has_read(&id)).map(|it| it.found.get(&id));
        if note == Some(None) {
            return visit(Actual::Absent);
        }
        match note.flatten().and_then(|value| Json::strict(value.as_ref()?).ok()) {
            Some(json) => visit(json.root().into()),
            None => visit(Actual::Blocked("a note that is unknown".into())),
        }
    }

    /// The text or number at this path as a key, or else what is there.
    pub(crate) fn key(&self, call: Call<'_>) -> Result<String, String> {
        let mut key = Err(String::new());
        let _ = self.for_each(call, &mut |actual| {
            key = actual.to_key().ok_or_else(|| format!("{actual} for the key {self}"));
            ControlFlow::Break(())
        });
        key
    }

    /// `keys` has what each lookup among the steps has found.
    fn walk(
        &self,
        node: Option<Node<'_>>,
        steps: &[PathStep],
        mut keys: &[Result<String, String>],
        visit: Visitor<'_>,
    ) -> ControlFlow<()> {
        let node = node.filter(|node| node.kind() != Kind::Null);
        let Some((step, rest)) = steps.split_first() else {
            return visit(node.map_or(Actual::Absent, Actual::from));
        };
        // Servers often put JSON inside a string of their result. An argument is never read so.
        let may_hold_json = |node: &Node<'_>| {
            matches!(self.root, Root::Result | Root::Item) && node.kind() == Kind::String
        };
        if let Some(text) = node.filter(may_hold_json).and_then(Node::as_str)
            && let Some(json) = embedded_json(&text)
        {
            return self.walk(Some(json.root()), steps, keys, visit);
        }
        let looked_up;
        let step = match step {
            PathStep::Lookup(_) => {
                let key = match keys.split_off_first().cloned().unwrap_or(Err(String::new())) {
                    Ok(key) => key,
                    Err(obstacle) => return visit(Actual::Blocked(obstacle)),
                };
                let is_list = node.is_some_and(|node| node.kind() == Kind::List);
                let index = key.parse().ok().filter(|it: &usize| is_list && it.to_string() == key);
                looked_up = index.map_or(PathStep::Key(key), PathStep::Index);
                &looked_up
            }
            step => step,
        };
        // A later lookup that has no key makes the path unknown even though nothing is here.
        let Some(node) = node else { return self.walk(None, rest, keys, visit) };
        let obstacle = match (step, node.kind()) {
            (PathStep::Key(key), Kind::Object) => match node.get(key) {
                Ok(value) => return self.walk(value, rest, keys, visit),
                Err(Lookalike(other)) => format!("the key {other}, a variant of {}", quote(key)),
            },
            (PathStep::Index(index), Kind::List) => {
                return self.walk(node.items().nth(*index), rest, keys, visit);
            }
            (PathStep::Each, Kind::List) => {
                return node.items().try_for_each(|item| self.walk(Some(item), rest, keys, visit));
            }
            (PathStep::Key(_), _) => format!("{} in place of an object", Actual::from(node)),
            (_, _) => format!("{} in place of a list", Actual::from(node)),
        };
        visit(Actual::Blocked(obstacle))
    }

    fn parse_nested(text: &str, depth: usize) -> Result<Self, &'static str> {
        if depth > MAX_NESTING {
            return Err("its indexes are nested more than 8 deep");
        }
        let (first, rest) = split_key(text);
        let (root, rest) = match (first, rest.strip_prefix('.').map(split_key)) {
            ("args", _) => (Root::Args, rest),
            ("caller", Some(("claims", rest))) => (Root::Claims, rest),
            ("caller", Some(("id", ""))) => (Root::CallerId, ""),
            ("caller", _) => return Err("of the caller, only id and claims are known"),
            ("memory", Some((name, rest))) if !name.is_empty() => (Root::Memory(name.into()), rest),
            ("memory", _) => return Err("a dot and the name of a note must follow memory"),
            ("result", _) => (Root::Result, rest),
            ("item", _) => (Root::Item, rest),
            ("name", _) if rest.is_empty() => (Root::Name, rest),
            ("now", _) => return Err("now stands only as the path of the operator \"during\""),
            ("lists", _) => return Err("a list stands only in \"value_from\" and \"except\""),
            _ => return Err("it must start with args, caller or memory"),
        };
        let path = Self { text: text.into(), root, steps: parse_steps(rest, depth)? };
        if path.note_name().is_some() && (path.steps.len() > 1 || path.has_each()) {
            return Err("only the key of one note may follow its name");
        }
        Ok(path)
    }
}

/// The object or list that a string of a result holds, if it holds one.
pub(super) fn embedded_json(text: &str) -> Option<Json<'_>> {
    Json::lenient(text).ok().filter(|json| matches!(json.root().kind(), Kind::Object | Kind::List))
}

/// Splits the text before its first dot or bracket.
fn split_key(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}

fn parse_steps(mut rest: &str, depth: usize) -> Result<Vec<PathStep>, &'static str> {
    const BAD_BRACKETS: &str = "brackets must hold an index, a *, a path or a key in double quotes";
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix('.') {
            let (key, after) = split_key(after);
            if key.is_empty() || key.trim() != key || key.contains([']', '*', '"']) {
                return Err("a dot must be followed by a plain key");
            }
            steps.push(PathStep::Key(key.into()));
            rest = after;
            continue;
        }
        let opened = rest.strip_prefix('[').ok_or("a dot or a bracket must follow a bracket")?;
        let (inside, after) = split_brackets(opened).ok_or(BAD_BRACKETS)?;
        steps.push(if inside == "*" {
            PathStep::Each
        } else if inside.starts_with('"') && inside.ends_with('"') {
            PathStep::Key(serde_json::from_str(inside).map_err(|_| BAD_BRACKETS)?)
        } else if inside.contains(['.', '[']) || inside == "name" || inside == "item" {
            let path = Path::parse_nested(inside, depth + 1)?;
            if path.has_each() {
                return Err("a path that is an index cannot have a [*]");
            }
            PathStep::Lookup(path.into())
        } else {
            PathStep::Index(inside.parse().map_err(|_| BAD_BRACKETS)?)
        });
        rest = after;
    }
    Ok(steps)
}

/// Splits the text after a `[` at the matching `]`. Brackets in double quotes do not count.
fn split_brackets(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let mut is_quoted = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, is_quoted) {
            (b'\\', true) => drop(bytes.next()),
            (b'"', _) => is_quoted = !is_quoted,
            (b'[', false) => depth += 1,
            (b']', false) if depth == 0 => return text.get(..at).zip(text.get(at + 1..)),
            (b']', false) => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Actual<'_> {
    /// A number, or a string that counts as one.
    pub(crate) fn to_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) | Self::Rounded(number) => Some(*number),
            Self::String(text) if Number::is_numeric(text) => Number::parse(text),
            _ => None,
        }
    }

    /// The value as JSON, if there is one.
    pub(crate) fn to_json(&self) -> Option<String> {
        match self {
            Self::Absent | Self::Blocked(_) => None,
            Self::Bool(_) | Self::Number(_) => Some(self.to_string()),
            Self::Rounded(number) => Some(format!("{number}e0")),
            Self::Inexact(text) => Some((*text).into()),
            Self::String(text) => Some(json_string(text)),
            Self::List(node) | Self::Object(node) => Some(node.raw().into()),
        }
    }

    /// Text as it is, or a number's shortest decimal text. A number that servers round is no key:
    /// `1234567890123456789.0` names another order than `1234567890123456789` does.
    pub(super) fn to_key(&self) -> Option<String> {
        match self {
            Self::String(text) => Some(text.to_string()),
            Self::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }
}

impl<'a> From<Node<'a>> for Actual<'a> {
    fn from(node: Node<'a>) -> Self {
        match node.kind() {
            Kind::Null => Self::Absent,
            Kind::Bool => Self::Bool(node.as_bool() == Some(true)),
            Kind::Number => match Number::parse(node.raw()) {
                Some(number) if number.survives_f64() => Self::Number(number),
                Some(number) if node.raw().contains(['.', 'e', 'E']) => Self::Rounded(number),
                Some(number) => Self::Number(number),
                None => Self::Inexact(node.raw()),
            },
            // Only a result can have text that is not valid Unicode.
            Kind::String => {
                node.as_str().map_or_else(|| Self::Blocked("invalid text".into()), Self::String)
            }
            Kind::List => Self::List(node),
            Kind::Object => Self::Object(node),
        }
    }
}

/// Two spellings of a path, such as `args.a` and `args["a"]`, are equal.
impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.root == other.root && self.steps == other.steps
    }
}

impl Eq for Path {}

/// The same for every spelling of a path, since the solver tells paths apart by it.
impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}{:?}", self.root, self.steps)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// As it follows "got".
impl fmt::Display for Actual<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("nothing"),
            Self::Blocked(obstacle) => f.write_str(obstacle),
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) | Self::Rounded(number) => number.fmt(f),
            Self::Inexact(text) => write!(f, "{}, which needs over 28 digits", clip(text, 40)),
            Self::String(text) => write!(f, "the string {}", quote(text)),
            Self::List(list) => write!(f, "a list of {}", list.items().count()),
            Self::Object(_) => f.write_str("an object"),
        }
    }
}
