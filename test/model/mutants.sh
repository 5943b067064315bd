#!/bin/sh
# Breaks one rule at a time in a copy of the server, and fails unless the model test notices.
# Run it as "make test-mutants". MUTANTS picks some, by a regular expression for their names.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$TETHER_BIN/kubectl-tether" "$work"
go test -c -o "$work/model.test" ./test/model

# mutant NAME FILE SED-SCRIPT [FILE SED-SCRIPT]...
mutant() {
	name=$1
	shift
	echo "$name" | grep -Eq "${MUTANTS:-.}" || return 0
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
	go build -overlay "$work/overlay.json" -o "$work/pvc-tether" ./cmd/webhook
	if TETHER_BIN=$work SANDBOX_PATIENCE=30s "$work/model.test" -runs=60 -test.failfast >"$work/log" 2>&1 ||
		! grep -q 'differs from the oracle' "$work/log"; then
		cat "$work/log"
		echo "FAIL: the model test did not catch '$name'" >&2
		exit 1
	fi
	echo "caught: $name"
	grep -m1 'differs from the oracle' "$work/log" | cut -c1-240
}

review=pkg/ownerref/review.go
consumer=pkg/ownerref/consumer.go
lifetime=internal/lifetime/lifetime.go

# The five checks before a deletion.
mutant 'a countdown goes on outside enforce' $lifetime '/^\t\th.namespaceIsEnforced(),/d'
mutant 'a copied countdown counts' internal/lifetime/record.go 's/return f.Record.Claim != f.Claim.UID/return false/'
mutant 'the caches are trusted without a live reading' internal/server/controller/deletion.go 's/; !c.lifeOf(surveyed).Next.Delete {/; false {/'
mutant 'an unannounced deadline counts' $lifetime 's/case !h.isAnnounced(), h.Claim/case h.Claim/'
mutant 'a deadline counts although the server was not free' $lifetime 's/, h.Claim.Expires.Before(h.FreeSince):/:/'
# The controller checks the date twice more, against the start of its live reading.
mutant 'the deadline is not waited for' $lifetime 's/case h.deadlineIsAhead():/case false:/' \
	internal/server/controller/apply.go 's/overdue.add(key, f.Claim.Expires)/overdue.add(key, time.Time{})/' \
	internal/server/controller/deletion.go 's/!claim.Expires.After(reading.began) && //'
mutant 'an unseen run counts as succeeded' internal/lifetime/runs.go 's/Failed: !run.Succeeded/Failed: false/'
mutant 'an unseen end gets no last notice' internal/lifetime/step.go 's/if h.record.Unseen {/if false {/'

# The releases and the owners.
mutant 'keep is ignored' $review 's/policy := u.policy(runs)/policy := Setting{}/'
mutant 'services are ignored' $review 's/case service.Needed():/case false:/'
mutant 'work that outlives the run is ignored' $review 's/case outliver.Needed():/case false:/'
mutant 'on-failure is ignored' $review 's/case slices.ContainsFunc(runs, u.keepsAfterFailure):/case false:/'
mutant 'no co-owner is added' $review 's/Change{Add: newcomers, /Change{/'
mutant 'an owner removed by hand is put back' $review 's/return uid == c.Creator.UID || .*/return false/'
mutant 'a claim that a person untied counts down' $review 's/case len(tethers) == 0 && slices.ContainsFunc(u.formerOwners.*/case false:/'
mutant 'an orphaned claim counts down' internal/lifetime/assess.go 's/case runs.orphaned /case false /'
mutant 'shared names are tethered' pkg/ownerref/decide.go 's/case !c.hasPerRunName() /case false /'
mutant 'services without pods are ignored' $consumer 's/return !c.Task })/return false })/'
mutant 'Jobs are ignored' $consumer 's/if c.Task /if false /'
mutant 'queued runs are ignored' $consumer 's/ || wf.names(u.Claim))/)/'
mutant 'a later keep-for adds no hold' pkg/ownerref/hold.go 's/return u.Namespace.Known() && .*/return false/'
