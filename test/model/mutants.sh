#!/bin/sh
# Breaks one rule at a time in a copy of the code, and fails unless a test of random histories notices.
# Run it as "make test-mutants". MUTANTS picks some, by a regular expression for their names.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# mutate FILE SED-SCRIPT [FILE SED-SCRIPT]... writes an overlay for the Go command.
mutate() {
	replacements=
	while [ $# -gt 0 ]; do
		copy=$work/mutant-$#.go
		sed "$2" "$1" >"$copy"
		if cmp -s "$1" "$copy"; then
			echo "FAIL: the mutant '$name' no longer applies to $1" >&2
			exit 1
		fi
		replacements="$replacements${replacements:+,}\"$PWD/$1\":\"$copy\""
		shift 2
	done
	printf '{"Replace":{%s}}' "$replacements" >"$work/overlay.json"
}

# expect WORDS fails unless the log has the words of a caught mutant. One that does not compile is not caught.
expect() {
	if ! grep -q "$1" "$work/log"; then
		cat "$work/log"
		echo "FAIL: nothing caught '$name'" >&2
		exit 1
	fi
	echo "caught: $name"
	grep -m1 "$1" "$work/log" | cut -c1-240
}

# by_properties NAME FILE SED-SCRIPT... is for what the lifetime's property tests must catch, with no cluster.
by_properties() {
	name=$1
	shift
	echo "$name" | grep -Eq "${MUTANTS:-.}" || return 0
	mutate "$@"
	go test -vet=off -overlay "$work/overlay.json" -run=TestProperty ./internal/lifetime >"$work/log" 2>&1 || true
	expect 'the property fails'
}

# by_model NAME FILE SED-SCRIPT... is for what the model test must catch, on the sandbox.
by_model() {
	name=$1
	shift
	echo "$name" | grep -Eq "${MUTANTS:-.}" || return 0
	mutate "$@"
	if [ ! -e "$work/model.test" ]; then
		cp "$TETHER_BIN/kubectl-tether" "$work"
		go test -c -o "$work/model.test" ./test/model
	fi
	go build -overlay "$work/overlay.json" -o "$work/pvc-tether" ./cmd/webhook
	TETHER_BIN=$work SANDBOX_PATIENCE=75s "$work/model.test" -runs=60 -test.failfast >"$work/log" 2>&1 || true
	expect 'differs from the oracle'
}

review=pkg/ownerref/review.go
consumer=pkg/ownerref/consumer.go
checks=internal/lifetime/checks.go
deadline=internal/lifetime/deadline.go
settings=internal/lifetime/settings.go
runs=internal/lifetime/runs.go

# The five checks.
by_properties 'a countdown goes on outside enforce' $checks '/^\t\ta.namespaceIsEnforced(),/d'
by_properties 'a copied record counts' $checks 's/return a.Record.Claim != a.Claim.UID && /return false \&\& /'
by_properties 'an unannounced deadline counts' $checks 's/, !a.isSilent() && !a.isAnnounced():/:/' $deadline 's/return !a.isAnnounced() || a.wasMissed()/return a.wasMissed()/'
by_properties 'a deadline counts although the server was not free' $deadline 's/ || a.wasMissed()$//'
by_properties 'the deadline is not waited for' $checks 's/case a.Now.Before(a.date()):/case false:/'
by_properties 'a run that went unseen counts as deleted' $runs 's/^\t\tcase wf != nil && f.wasPartedFrom(run, wf):/\t\tcase wf == nil:\n\t\t\trun.Deleted = true\n&/'
by_properties 'a Workflow that lingers is not waited for' $checks 's/case a.aDeletedRunLingers():/case false:/'
by_model 'the caches are trusted without a live reading' internal/server/controller/deletion.go 's/surveyed := reading.Around(\*claim)/surveyed := c.Cache.Around(*claim)/'

# Lengths and dates.
by_properties 'the farthest setting wins' $settings 's/return slices.Max(longestAt\[:deciding+1\])/return longestAt[atNamespace] + 0*longestAt[deciding]/'
by_properties 'a visitor can take time away' $settings 's/if stands && !entry.Visitor {/if stands {/'
by_properties 'a removed setting is forgotten' $settings '/heard.Earlier = /d'
by_properties 'a step is not heard' $settings 's/^\t\tentries = hear(entries, heard)/\t\t_ = heard/'
by_properties 'keep-failed-for is ignored' $settings 's/if failed {/if false {/'
by_properties 'a namesake makes up for a failure' $runs 's/ && later.Retry//'
by_properties 'a run that is deleted as it runs has succeeded' $runs 's/run.Outcome = Failed$/run.Outcome = Succeeded/'
by_properties 'a raised setting does not move the deadline' $deadline 's/, a.lengthWasRaised():/:/'
by_properties 'a new countdown forgets the announced date' $deadline 's/date = later(date, start.Add(a.length))/date = start.Add(a.length)/'
by_properties 'the last notice is cut to the length' $deadline 's/max(a.LastNotice, shortestCountdown)/max(min(a.LastNotice, a.length), shortestCountdown)/'
by_properties 'off gives no last notice' $checks 's/return b == NotEnforced || /return /'
by_properties 'the printed date leaves out the one on the claim' $deadline 's/return a.dateFrom(a.RunsGoBy)/return a.RunsGoBy.Add(a.length)/'

# count-from.
by_properties 'a failure ends a run under success' pkg/ownerref/countfrom.go 's/(from == FromSuccess && succeeded)/from == FromSuccess/'
by_properties 'a retry in place goes on counting' $runs 's/run.Finished, run.FinishedAt, run.CountFrom = false, 0, from/run.CountFrom = from/'
by_properties 'a finish gives less than a minute' $deadline 's/return max(length, shortestFromAFinish)/return length/'
by_properties 'a run from before the setting gets no last notice' $runs 's/return r.endedByFinishing() && !r.CountFrom/return false \&\& !r.CountFrom/'

# Mistakes.
by_properties 'a mistake does not block' $checks 's/case a.record.mistake() != "":/case false:/'
by_properties 'a mistyped key does not block' pkg/ownerref/retention.go 's/if r.WrongKey != "" {/if false {/'
by_properties "one object mends another's mistake" $settings 's/return e.UID == other.UID && .*/return e.Kind == other.Kind/'
by_properties 'a mended mistake gives no last notice' $checks 's/ || b == Mistyped//'
by_properties '6m is six minutes' pkg/ownerref/length.go 's/if strings.HasSuffix(lower, "m") /if false /'
by_properties 'a garbled date is ignored' $checks 's/case a.ExpiresUnreadable:/case false:/'

# The releases and the owners.
by_properties 'keep is ignored' $review 's/policy := u.policy(runs)/policy := Setting{}/'
by_properties 'services are ignored' $review 's/case service.Needed():/case false:/'
by_model 'work that outlives the run is ignored' $review 's/case outliver.Needed():/case false:/'
by_model 'on-failure is ignored' $review 's/case u.isKeptAfterFailure(runs):/case false:/'
by_model 'no co-owner is added' $review 's/return Verdict{Add: newcomers}/return Verdict{}/'
by_model 'an owner removed by hand is put back' $review 's/return uid == c.Creator.UID || .*/return false/'
by_model 'a claim that a person untied counts down' $review 's/return wf.Orphaned || u.lives(wf.UID) }/return wf.Orphaned }/'
by_model 'an orphaned claim counts down' $review 's/return wf.Orphaned || u.lives/return u.lives/'
by_model 'shared names are tethered' pkg/ownerref/decide.go 's/case !c.hasPerRunName() /case false /'
by_model 'services without pods are ignored' $consumer 's/return !c.Task })/return false })/'
by_model 'Jobs are ignored' $consumer 's/if c.Task /if false /'
by_model 'queued runs are ignored' $consumer 's/ || wf.Names.Has(u.Claim.Name))/)/'
