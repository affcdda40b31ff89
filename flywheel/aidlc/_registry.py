"""The 95 events of the AI-DLC taxonomy. Later versions add more, which readers must keep."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

# A category, then its events: marks, NAME, (heading, if not the name in title case), the required
# fields, and after a semicolon the optional ones. Every event also has a Timestamp.
# Marks: M mandatory, A authority-bearing (only its own tool may write it), H a human's word.
_TABLE = """
workflow
  M   WORKFLOW_STARTED (Workflow Start): Scope, Request; Source Baseline
  M   WORKFLOW_COMPLETED (Workflow Completion): Scope, Details
  M   WORKFLOW_PARKED: Stage
  M   WORKFLOW_UNPARKED:
phase
  M   PHASE_STARTED (Phase Start): Phase, Stage count, Scope
  M   PHASE_COMPLETED (Phase Completion): From phase, To phase, Stages completed
      PHASE_VERIFIED (Phase Verification): Phase boundary, Pass/fail, Issues
      PHASE_SKIPPED (Phase Skip): Phase, Scope, Reason
stage
  M   STAGE_STARTED (Stage Start): Stage, Agent; Source Baseline
      STAGE_AWAITING_APPROVAL: Stage, Artifacts; Recovered, Revalidated, \
        Blocking Sensor Override, Blocking Sensor IDs, Blocking Sensor Detail Paths, \
        Blocking Sensor Reasons
      STAGE_REVISING: Stage, Revision count, Feedback; Recovered
  MA  STAGE_COMPLETED (Stage Completion): Stage, Details, Artifacts; Validation Basis, \
        Validation Warning
      STAGE_JUMPED (Stage Jump): Direction, Source, Target, Scope; Source Baseline, \
        Changed Upstream Artifacts, Invalidated Downstream Artifacts, \
        Invalidated Downstream Reviews
      STAGE_SKIPPED (Stage Skip): Stage, Reason
session
      SESSION_STARTED (Session Start): Source
      SESSION_RESUMED (Session Resume): Source
      SESSION_COMPACTED: Current Stage, State Validity
      SESSION_ENDED (Session End): Reason
  AH  HUMAN_TURN:
initialization
      WORKSPACE_SCAFFOLDED: Details
      WORKSPACE_SCANNED: Project type, Details
      WORKSPACE_INITIALISED: Details
navigation
      SCOPE_CHANGED (Scope Change): Old scope, New scope
      PLUGIN_SELECTION_CHANGED (Plugin Selection Change): Previous Selection, New Selection
      DEPTH_CHANGED (Depth Change): Old depth, New depth
      TEST_STRATEGY_CHANGED (Test Strategy Change): Old strategy, New strategy
      REVIEW_CLASS_CHANGED (Review Class Change): Old Override, New Override
      SCOPE_DETECTED (Scope Detection): Detected scope, Input text, Source; Matched keywords
      RECOMPOSED (Plan Recomposed): Scope, Stages skipped, Stages added, Stages in Scope
change-control
  AH  CHANGE_CONTROL_SET: Old Value, New Value, Source
  A   CHANGE_ACCEPTED: Stage, Checkpoint, Changed, Recorded, Current, Details; Unit
interaction
      DECISION_RECORDED: Stage, Decision, Options; Checkpoint, Questions File, Unit, \
        Attempt Generation, Workflow
  AH  GATE_APPROVED: Stage, User Input; Review Finding Dispositions, Unit, Gate Scope, \
        Gate Stages, Attempt Generation, Pinned OID, Strategy, Target branch
  AH  GATE_REJECTED: Stage, Feedback; Review Finding Dispositions, Recovered, \
        Prior Accepted Source Fingerprint, Unit, Gate Scope, Gate Stages, Attempt Generation, \
        Pinned OID, Strategy, Target branch
  AH  QUESTION_ANSWERED: Stage, Details; Unit, Attempt Generation
  AH  SUMMARY_CONFIRMATION_RECORDED: Stage, Details, Checkpoint, Questions File, \
        Questions SHA-256; Hash Scope, Summary Authorization Id, Unit, Workflow
  H   PLAN_APPROVAL_RECORDED: Stage, Details, Checkpoint, Plan Target, Intent, Directive Epoch, \
        Run floor, Approval Fingerprint, Questions File, Questions SHA-256, Prompt SHA-256, \
        Session; Override
  AH  PLAN_APPROVAL_OVERRIDDEN: Stage, Reason, Failed Checks, Session, Unit, Fingerprint
  A   REVIEW_REQUESTED: Stage, Reviewer, Iteration, Artifact Fingerprint, Request Id; Unit, \
        Attempt Generation, Source Fingerprint, Unit Source Fingerprint, Retry, Upgrade, \
        Recovery, Recovery Cause
  A   REVIEW_COMPLETED: Stage, Reviewer, Iteration, Verdict, Request Fingerprint, \
        Artifact Fingerprint, Request Id, Review Record, Review Record Digest; Unit, \
        Attempt Generation, Request Source Fingerprint, Source Fingerprint, \
        Unit Source Fingerprint, Unit Source Binding Bypass, Review Challenge, Recovery, Workflow
  A   PIPELINE_LINK_COMPLETED: Stage, Link, Position; Repo, Workflow
unit
  A   UNIT_OWNERSHIP_SET: Mode
  A   UNIT_GATE_RHYTHM_SET: Rhythm
  A   UNIT_STARTED: Stage, Unit, Run floor; Attempt Generation
  A   UNIT_PAUSED: Stage, Unit, Run floor, Reason, Next Action; Attempt Generation
  A   UNIT_RESUMED: Stage, Unit, Run floor; Attempt Generation
  A   UNIT_COMPLETED: Stage, Unit, Run floor; Attempt Generation
  A   UNIT_MERGED: Unit, Owner, Pinned OID, Merge commit OID, Attempt Generation
artifact
      ARTIFACT_CREATED: Tool, File, Context; Summary Authorization Id
      ARTIFACT_UPDATED: Tool, File, Context; Summary Authorization Id
  A   ARTIFACT_REUSED: Stage, Decision, Artifacts; Repo, Workflow
subagent
      SUBAGENT_COMPLETED: Agent Type; Agent ID, Message
reviewer-enforcement
      REVIEWER_SCOPE_BLOCKED: Tool, Target, Stage, Unit
      REVIEW_FREEZE_BLOCKED: Tool, Target, Stage; Unit
plan-enforcement
      PLAN_APPROVAL_BLOCKED: Tool, Target, Stage, Unit
      GUARD_DISABLED: Guard, Tool
document
  A   DOCUMENT_INDEXED: Space, Document, Source, Digest; Intent
  A   DOCUMENT_UPDATED: Space, Document, Change; Intent
  A   DOCUMENT_REMOVED: Space, Document, Last Path, Last Digest
utility
      HEALTH_CHECKED (Health Check): Request, Details
error
      ERROR_LOGGED: Tool, Command, Error
      RECOVERY_COMPLETED: Choice, Current Stage
bolt
      BOLT_STARTED: Bolt names, Batch number, Walking skeleton; Bolt slug, Base commit, \
        Base Source Listing, Attempt Generation
      BOLT_COMPLETED: Bolt names, Batch number; Bolt slug, Attempt Generation
      BOLT_FAILED: Failed Bolt, Error summary; Bolt slug, Reason, Succeeded siblings, \
        Attempt Generation
  AH  AUTONOMY_MODE_SET: Mode
worktree
      WORKTREE_CREATED: Bolt slug, Worktree path, Branch name, Base branch, Base commit, \
        Base Source Listing, Repo; Intent record, Swarm Unit, Swarm Batch, Swarm Stage, \
        Swarm Run floor
      WORKTREE_MERGED: Bolt slug, Worktree path, Target branch, Strategy
      WORKTREE_DISCARDED: Bolt slug, Worktree path, Reason
      STATE_FORKED: Bolt slug, Worktree path, Source state hash, Target state hash; \
        Attempt Generation
      STATE_MERGED: Bolt slug, Worktree path, Source state hash, Target state hash, \
        Conflict resolution
      AUDIT_FORKED: Bolt slug, Source Audit Hash, Fork Boundary; Attempt Generation
      AUDIT_MERGED: Bolt slug, Entries Merged, Source Audit Hash, Fork Boundary, Fork Timestamp
practices
      PRACTICES_DISCOVERED: Sources scanned, Drafts produced
      PRACTICES_AFFIRMED: Affirming user, Sections written, Mandated rules appended, \
        Forbidden rules appended
      PRACTICES_OVERRIDE: Reason; Failure detail, Bolt slug, Practices Stance, Bolt-Plan Marker
      PRACTICES_SECTION_EMPTY: Section name, Fallback source
merge-dispatch
      MERGE_DISPATCH_INVOKED: Bolt slug, Practices section excerpt; Pinned OID, \
        Attempt Generation, Pin Transaction
      MERGE_DISPATCH_RETURNED: Bolt slug, Strategy, Target branch, Confidence, Notes; \
        Pinned OID, Attempt Generation, Pin Transaction
      MERGE_DISPATCH_FALLBACK: Bolt slug, Fallback reason, Defaults applied; Pinned OID, \
        Attempt Generation, Pin Transaction
sensor
      SENSOR_FIRED: Fire id, Sensor ID, Stage slug, Output path
      SENSOR_PASSED: Fire id, Sensor ID, Stage slug, Output path, Duration ms; Note
      SENSOR_FAILED: Fire id, Sensor ID, Stage slug, Output path, Detail path, Findings count
      SENSOR_BUDGET_OVERRIDE: Fire id, Sensor ID, Stage slug, Output path, Cap layer, Cap value, \
        Observed value
      GUARDRAIL_LOADED: Scope, Path, Rule count
learning
      MEMORY_EMPTY: Stage
      RULE_LEARNED: Stage, Candidate-ID, Content-Hash, Destination, Heading, Source
      SENSOR_PROPOSED: Stage, Candidate-ID, Sensor ID, Manifest path, Matches, Destinations, Source
swarm
  A   SWARM_STARTED: Batch number, Unit names, Unit obligations, Concurrency cap, Stage, Run floor
  A   SWARM_UNIT_CONVERGED: Batch number, Unit name, Stage, Run floor; Source Fingerprint, \
        Source Commit, Source Freshness Bypass
  A   SWARM_SOURCE_MERGED: Batch number, Unit name, Stage, Run floor, \
        Previous Source Fingerprint, Source Fingerprint, Source Commit, Merge commit, Repo
      SWARM_UNIT_FAILED: Batch number, Unit name, Reason
      SWARM_BATON_RETURNED: Batch number, Unit name, Reason
      SWARM_COMPLETED: Batch number, Converged count, Failed count
      SWARM_DEGRADED: Batch number, Requested driver, Fallback driver
"""


class EventType(NamedTuple):
    name: str
    category: str
    heading: str
    fields: tuple[str, ...]
    optional: tuple[str, ...]
    mandatory: bool
    authority: bool
    human: bool


def _types() -> Iterator[EventType]:
    def listed(names: str) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, names.split(","))))

    for row in _TABLE.strip().split("\n"):
        if not row.startswith(" "):
            category = row
            continue
        marks, (title, _, fields) = row[:6], row[6:].partition(":")
        name, _, heading = title.removesuffix(")").partition(" (")
        required, _, optional = fields.partition(";")
        yield EventType(
            name,
            category,
            heading or name.replace("_", " ").title(),
            listed(required),
            listed(optional),
            mandatory="M" in marks,
            authority="A" in marks,
            human="H" in marks,
        )


REGISTRY: Mapping[str, EventType] = {kind.name: kind for kind in _types()}
CATEGORIES = tuple(dict.fromkeys(kind.category for kind in REGISTRY.values()))
