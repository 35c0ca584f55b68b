//! Whole exchanges on a host in memory, with a clock that the tests move.
