//! Checks that a log is as it was written.

use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER_PERMISSIVE;

use super::chain::{Head, Link, MAX_UNSIGNED, VERSION};
use super::folder::{self, FileError, HEAD_FILE, Lines};
use super::keys::PublicKeys;
use super::read::{OnProgress, Progress, ReadError};
use super::text::visible;

/// What `verify` found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Integrity {
    Intact(Summary),
    Altered(Alteration),
}

/// A log in which nothing is amiss.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    pub files: usize,
    /// More than 1 when retention has deleted the earlier ones.
    pub first_seq: u64,
    pub last_seq: u64,
    /// The last checkpoint.
    pub signed: Option<Head>,
    /// The fingerprints of the keys that signed.
    pub signers: Vec<String>,
    /// Records that were first signed by a later run than the one that wrote them.
    pub adopted: u64,
    /// Records that couldn't be written.
    pub lost: u64,
    /// Unfinished lines that were set aside.
    pub torn: u64,
    /// The last line is being written, or was cut short by a crash.
    pub ends_unfinished: bool,
    pub has_head_file: bool,
}

impl Summary {
    /// The records after the last checkpoint.
    pub fn unsigned(&self) -> u64 {
        self.last_seq - self.signed.as_ref().map_or(0, |head| head.seq)
    }
}

/// The first place where a log isn't as it was written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}:{line}: {fault}", visible(&file.to_string_lossy()))]
pub struct Alteration {
    pub file: PathBuf,
    pub line: u64,
    pub fault: Fault,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("record {0} was edited: it doesn't match its hash")]
    Edited(u64),
    #[error(
        "record {0} was edited: it has gained a byte-order mark or a CRLF line end, as when an editor saves it"
    )]
    Resaved(u64),
    #[error("this line is not a record: record {0} was edited, or the line was inserted before it")]
    NotARecord(u64),
    #[error("record {expected} was removed or moved: record {found} stands in its place")]
    Missing { expected: u64, found: u64 },
    #[error("record {found} was inserted or moved here, after record {after}")]
    Inserted { after: u64, found: u64 },
    #[error("record {} was replaced: record {} follows another one", .0.saturating_sub(1), .0)]
    Unlinked(u64),
    #[error(
        "record 1 was removed: the log starts at record {0}, and no checkpoint says that retention deleted all before it"
    )]
    StartMissing(u64),
    #[error(
        "one of records {from} to {to} was rewritten: the signature of record {to} doesn't hold"
    )]
    BadSignature { from: u64, to: u64 },
    #[error(
        "record {0} is signed by an unknown key: the log was signed anew, or the public key is not this log's"
    )]
    UnknownSigner(u64),
    #[error("a checkpoint was removed before record {0}")]
    CheckpointMissing(u64),
    #[error("record {} was removed: the log ends here, but {witness} has record {expected}", last + 1)]
    CutShort { last: u64, expected: u64, witness: &'static str },
    #[error("record {seq} or an earlier one was rewritten: {witness} has another hash for it")]
    Forked { seq: u64, witness: &'static str },
}

/// Checks the log in `dir`, which may be in use, and that it holds the record `expected`.
pub fn verify(
    dir: &Path,
    keys: &PublicKeys,
    expected: Option<&Head>,
    progress: OnProgress,
) -> Result<Integrity, ReadError> {
    let mut retries = 3;
    loop {
        // Before the listing, so that it can't be ahead of the files.
        let noted = folder::read_head(dir);
        let files = folder::log_files(dir)?;
        let pins = [(expected.cloned(), "the expected head"), (noted.clone(), HEAD_FILE)];
        let check = Check {
            keys,
            pins: pins.into_iter().filter_map(|(head, by)| Some((head?, by))).collect(),
            summary: Summary {
                files: files.len(),
                has_head_file: noted.is_some(),
                ..Summary::default()
            },
            head: None,
            is_closed: false,
            retained_from: 1,
        };
        match check.run(dir, &files, progress) {
            Ok(summary) => return Ok(Integrity::Intact(summary)),
            // Retention or rotation moved on while we read.
            Err(_) if retries > 0 && folder::log_files(dir)? != files => retries -= 1,
            Err(Stop::Altered(alteration)) => return Ok(Integrity::Altered(alteration)),
            Err(Stop::Failed(error)) => return Err(error),
        }
    }
}

enum Stop {
    Altered(Alteration),
    Failed(ReadError),
}

impl From<FileError> for Stop {
    fn from(error: FileError) -> Stop {
        Stop::Failed(error.into())
    }
}

fn altered(file: &Path, line: u64, fault: Fault) -> Stop {
    Stop::Altered(Alteration { file: file.to_owned(), line, fault })
}

struct Check<'a> {
    keys: &'a PublicKeys,
    /// Records that the log must hold, and who says so.
    pins: Vec<(Head, &'static str)>,
    summary: Summary,
    head: Option<Head>,
    /// The last record closed its file, so only a checkpoint can follow.
    is_closed: bool,
    /// Checkpoints vouch that retention deleted what came before this record.
    retained_from: u64,
}

impl Check<'_> {
    fn run(mut self, dir: &Path, files: &[PathBuf], report: OnProgress) -> Result<Summary, Stop> {
        let mut progress = Progress::over(files);
        let (mut start, mut end) = (None, (dir, 0));
        for path in files {
            let mut lines = Lines::open(path)?;
            while lines.advance()? {
                report(progress.advance(lines.line.len()));
                let link = Link::parse(lines.content());
                if link.is_none() && Some(path) == files.last() && is_torn(&lines) {
                    self.summary.ends_unfinished = true;
                    break;
                }
                let link = link.ok_or_else(|| self.unreadable(&lines));
                link.and_then(|link| self.record(link, &lines))?;
                start.get_or_insert(path);
                end = (path, lines.number);
            }
        }
        let Summary { first_seq, last_seq: last, .. } = self.summary;
        if let Some(start) = start.filter(|_| first_seq > self.retained_from) {
            return Err(altered(start, 1, Fault::StartMissing(first_seq)));
        }
        if let Some((pin, witness)) = self.pins.iter().find(|(pin, _)| pin.seq > last) {
            return Err(altered(
                end.0,
                end.1,
                Fault::CutShort { last, expected: pin.seq, witness },
            ));
        }
        if start.is_none() {
            return Err(Stop::Failed(ReadError::NoLog(dir.to_owned())));
        }
        match self.pins.iter().find(|(pin, by)| pin.seq + 1 < first_seq && *by != HEAD_FILE) {
            Some((pin, _)) => Err(Stop::Failed(ReadError::HeadExpired(pin.seq))),
            None => Ok(self.summary),
        }
    }

    fn record(&mut self, link: Link, lines: &Lines) -> Result<(), Stop> {
        let fault = |fault| altered(&lines.path, lines.number, fault);
        let Some(hashed) = link.hashed(lines.content()) else {
            let resaved = lines.content().strip_suffix(b"\r").and_then(|line| link.hashed(line));
            let seq = self.head.as_ref().map_or(link.seq, |head| head.seq + 1);
            return Err(fault(resaved.map_or(Fault::Edited(seq), |_| Fault::Resaved(seq))));
        };
        if link.v > VERSION {
            return Err(Stop::Failed(ReadError::newer(lines, link.v)));
        }
        self.follows(&link).map_err(fault)?;
        let signed_to = self.summary.signed.as_ref().map(|head| head.seq);
        if link.event == "checkpoint" || link.signature.is_some() {
            self.checkpoint(&link, hashed).map_err(fault)?;
        } else if lines.number == 1 || signed_to.is_none_or(|seq| link.seq - seq > MAX_UNSIGNED) {
            return Err(fault(Fault::CheckpointMissing(link.seq)));
        } else if self.is_closed {
            return Err(fault(Fault::Inserted { after: link.seq - 1, found: link.seq }));
        }
        self.is_closed = link.signature.is_some()
            && matches!(link.reason.as_deref(), Some("shutdown" | "rotation"));
        for (pin, witness) in &self.pins {
            let hashes = [(link.seq, &link.hash), (link.seq.saturating_sub(1), &link.prev)];
            if hashes.iter().any(|(seq, hash)| *seq == pin.seq && **hash != pin.hash) {
                return Err(fault(Fault::Forked { seq: pin.seq, witness }));
            }
        }
        self.summary.torn += u64::from(link.event == "torn");
        self.summary.last_seq = link.seq;
        self.head = Some(Head { seq: link.seq, hash: link.hash });
        Ok(())
    }

    fn follows(&mut self, link: &Link) -> Result<(), Fault> {
        let found = link.seq;
        match &self.head {
            None if link.signature.is_none() && found > 1 => Err(Fault::StartMissing(found)),
            None => {
                self.summary.first_seq = found;
                Ok(())
            }
            Some(head) if found <= head.seq => Err(Fault::Inserted { after: head.seq, found }),
            Some(head) if found > head.seq + 1 => {
                Err(Fault::Missing { expected: head.seq + 1, found })
            }
            Some(head) if link.prev != head.hash => Err(Fault::Unlinked(found)),
            Some(_) => Ok(()),
        }
    }

    fn checkpoint(&mut self, link: &Link, hashed: &[u8]) -> Result<(), Fault> {
        let signer = link.signer.clone().unwrap_or_default();
        let key = self.keys.find(&signer).ok_or(Fault::UnknownSigner(link.seq))?;
        let signature = link
            .signature
            .as_ref()
            .and_then(|digits| HEXLOWER_PERMISSIVE.decode(digits.as_bytes()).ok());
        let holds = |(message, signature): (Vec<u8>, Vec<u8>)| key.verifies(&message, &signature);
        if !link.signed(hashed).zip(signature).is_some_and(holds) {
            let from = self.summary.signed.as_ref().map_or(link.seq, |head| head.seq + 1);
            return Err(Fault::BadSignature { from, to: link.seq });
        }
        if !self.summary.signers.contains(&signer) {
            self.summary.signers.push(signer);
        }
        self.retained_from = self.retained_from.max(link.retained_from.unwrap_or(0));
        self.summary.adopted = self.summary.adopted.saturating_add(link.adopted);
        self.summary.lost = self.summary.lost.saturating_add(link.lost);
        self.summary.signed = Some(link.head());
        Ok(())
    }

    fn unreadable(&self, lines: &Lines) -> Stop {
        let fault = match lines.content().strip_prefix("\u{feff}".as_bytes()).and_then(Link::parse)
        {
            Some(link) => Fault::Resaved(link.seq),
            None => Fault::NotARecord(self.summary.last_seq + 1),
        };
        altered(&lines.path, lines.number, fault)
    }
}

/// A file's first line is never torn, and neither is a line that is whole JSON.
fn is_torn(lines: &Lines) -> bool {
    !lines.is_finished()
        && lines.number > 1
        && serde_json::from_slice::<serde::de::IgnoredAny>(&lines.line).is_err()
}
