//! A Durable Object's SQLite database and its alarm.

use std::cell::Cell;
use std::rc::Rc;

use toolweir::Timestamp;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Array, Date, Object};
use worker::{Result, SqlStorage, SqlStorageValue, State};

use crate::js::{self, SyncStorage};

/// The version of the tables. A table or an index that earlier releases can ignore does not change it.
const FORMAT_VERSION: i64 = 1;

pub(super) type Column = SqlStorageValue;

pub(super) struct Storage {
    storage: worker::Storage,
    sql: SqlStorage,
    /// When the alarm is set for. Setting it is billed as a write, so it is only ever brought forward.
    alarm: Rc<Cell<Option<Timestamp>>>,
}

impl Storage {
    pub(super) fn new(state: &State) -> Self {
        let alarm = Rc::new(Cell::new(None));
        let (slot, storage) = (Rc::clone(&alarm), state.storage());
        // The runtime delivers no event until this is done, so its future need not be awaited.
        drop(state.block_concurrency_while(async move {
            slot.set(storage.get_alarm().await?.map(to_time));
            Ok(())
        }));
        let storage = state.storage();
        Self { sql: storage.sql(), storage, alarm }
    }

    pub(super) fn run(&self, sql: &str, values: Vec<Column>) -> Result<()> {
        self.sql.exec(sql, values).map(drop)
    }

    pub(super) fn rows(&self, sql: &str, values: Vec<Column>) -> Result<Vec<Vec<Column>>> {
        self.sql.exec(sql, values)?.raw().collect()
    }

    /// The first column of the first row, unless there is no row or it is null.
    pub(super) fn number(&self, sql: &str) -> Result<Option<i64>> {
        match self.rows(sql, Vec::new())?.first().and_then(|row| row.first()) {
            Some(Column::Integer(number)) => Ok(Some(*number)),
            None | Some(Column::Null) => Ok(None),
            Some(_) => Err(damaged_row()),
        }
    }

    /// Keeps all of `work`'s writes, or none. The runtime holds back every message that the object
    /// sends until they are durable.
    pub(super) fn transaction(&self, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        let storage: &SyncStorage = self.storage.as_raw().unchecked_ref();
        Ok(storage.transaction_sync(&mut || work().map_err(JsValue::from))?)
    }

    /// When the object was last written, or `None` if it has no tables. A later format is an error.
    pub(super) fn read_format(&self) -> Result<Option<Timestamp>> {
        if !self.has_table("format")? {
            return Ok(None);
        }
        match self.rows("SELECT version, written FROM format", Vec::new())?.concat()[..] {
            [Column::Integer(FORMAT_VERSION), Column::Integer(written)] => {
                Ok(Some(to_time(written)))
            }
            [Column::Integer(version), _] => Err(format!(
                "it has format version {version}, and this release knows only {FORMAT_VERSION}"
            )
            .into()),
            _ => Err(damaged_row()),
        }
    }

    pub(super) fn create_format(&self) -> Result<()> {
        let table = "CREATE TABLE format (version INTEGER NOT NULL, written INTEGER NOT NULL)";
        self.run(table, Vec::new())?;
        self.run("INSERT INTO format VALUES (?, 0)", vec![FORMAT_VERSION.into()])
    }

    pub(super) fn has_table(&self, name: &str) -> Result<bool> {
        Ok(!self
            .rows("SELECT 1 FROM sqlite_master WHERE name = ? LIMIT 1", vec![name.into()])?
            .is_empty())
    }

    /// Makes the alarm run at this time, unless it is set for earlier.
    pub(super) fn wake_by(&self, time: Timestamp) -> Result<()> {
        if self.alarm.get().is_none_or(|alarm| time < alarm) {
            let date = Date::new(&(time.as_millis() as f64).into());
            js::detach(&Array::of1(&self.storage.as_raw().set_alarm(date, Object::new())?.into()));
            self.alarm.set(Some(time));
        }
        Ok(())
    }

    /// Notes that the alarm is running, and so is no longer set.
    pub(super) fn forget_alarm(&self) {
        self.alarm.set(None);
    }

    pub(super) async fn delete_all(&self) -> Result<()> {
        self.storage.delete_all().await
    }
}

pub(super) fn to_time(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis.try_into().unwrap_or_default())
}

pub(super) fn time_column(time: Timestamp) -> Column {
    Column::Float(time.as_millis() as f64)
}

pub(super) fn damaged_row() -> worker::Error {
    "it has a row of an unexpected shape".into()
}
