//! Turns a call and its findings into what a person is shown, and what a grant on it would cover.

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};

use super::request::{Cover, Mark, Met, Request};
use crate::policy::{Finding, Match, Verdict};
use crate::tools::{Call, leftovers};

const MAX_COVERS: usize = 64;
const MAX_COVER_CHARACTERS: usize = 300;

/// Arguments that only limit or describe a call, by a part of their name. Any other is part of its targets.
const INCIDENTAL: [&str; 7] = [
    "timeout",
    "max_output",
    "yield_time",
    "description",
    "explanation",
    "justification",
    "reason",
];

impl Request {
    /// The parts of a request that the call and its findings give. The strictest finding comes first.
    pub fn about(call: &Call, findings: &[Finding]) -> Self {
        let (subject, first) = (call.summary(), findings.first().cloned().unwrap_or_default());
        Self {
            commands: subject.steps.iter().map(|step| step.in_full()).collect(),
            tool: call.tool.clone(),
            arguments: leftovers(&call.payload, &subject),
            env: subject.env,
            workdir: subject.workdir,
            shell: subject.shell,
            reason: reason(&first),
            rule: first.rule,
            step: first.step,
            span: first.span,
            findings: by_rule(findings),
            ..Self::default()
        }
    }

    /// Each rule that asks with each of its targets, or why they can't all be named.
    pub fn covers(
        &self,
        call: &Call,
        container: Option<&str>,
        findings: &[Finding],
    ) -> Result<Vec<Cover>, String> {
        let is_incidental = |path: &str| {
            let name = path.rsplit('.').next().unwrap_or(path).to_ascii_lowercase();
            INCIDENTAL.iter().any(|part| name.contains(part))
        };
        let mut arguments: Vec<_> =
            self.arguments.iter().filter(|it| !is_incidental(&it.0)).collect();
        arguments.sort();
        let setting =
            key_of(&(&self.tool, container, &self.env, &self.workdir, &self.shell, arguments));
        let whole_call = key_of(&call.subjects);

        let mut covers: Vec<Cover> = Vec::new();
        for Finding { rule, matches, .. } in findings.iter().filter(|it| needs_approval(it)) {
            let targets: Option<Vec<_>> = matches.iter().map(|it| it.target.as_ref()).collect();
            let unnamed = || format!("what {rule} applies to can't be told before the call runs");
            for target in targets.filter(|all| !all.is_empty()).ok_or_else(unnamed)? {
                let only_this_call = target.needs_its_call || call.subjects.len() > 1;
                let bound_to = only_this_call.then_some(&whole_call);
                let key = key_of(&(rule, &target.identity, &setting, bound_to));
                if covers.iter().all(|cover| cover.key != key) {
                    let target = shortened(&target.text);
                    covers.push(Cover { rule: rule.clone(), target, only_this_call, key });
                }
                if covers.len() > MAX_COVERS {
                    return Err(format!("it has more than {MAX_COVERS} targets"));
                }
            }
        }
        Ok(covers)
    }
}

pub fn needs_approval(finding: &Finding) -> bool {
    finding.verdict >= Verdict::Ask && !finding.shadow
}

fn by_rule(findings: &[Finding]) -> Vec<Met> {
    let mut all: Vec<Met> = Vec::new();
    for finding in findings {
        let index = all.iter().position(|met| met.rule == finding.rule).unwrap_or_else(|| {
            let Finding { verdict, shadow, .. } = *finding;
            let (rule, reason) = (finding.rule.clone(), reason(finding));
            all.push(Met { rule, verdict, reason, shadow, marks: Vec::new() });
            all.len() - 1
        });
        let mark = |Match { step, span, .. }: &Match| Mark { step: *step, span: span.clone() };
        let first = Mark { step: finding.step, span: finding.span.clone() };
        all[index].marks.extend(finding.matches.iter().map(mark).chain([first]));
    }
    for Met { marks, .. } in &mut all {
        marks.retain(|mark| !mark.span.is_empty());
        marks.sort_by_key(|mark| (mark.step, mark.span.start, mark.span.end));
        marks.dedup();
    }
    all
}

fn reason(finding: &Finding) -> String {
    match &finding.earlier {
        Some(earlier) => format!("{} See {earlier}: {}", finding.reason, earlier.text),
        None => finding.reason.clone(),
    }
}

fn key_of(parts: &impl serde::Serialize) -> String {
    let json = serde_json::to_vec(parts).expect("these are plain data");
    HEXLOWER.encode(digest(&SHA256, &json).as_ref())
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_COVER_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
