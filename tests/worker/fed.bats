#!/usr/bin/env bats
# A busy tenant's queries wait in line on a kept worker, and none shares the fate of another.
# bats file_tags=both
load ../lib/fixture
load helpers

setup() { :; }

start_kept() {
	start_mgd --set queries_per_worker=1000000
	must 'CREATE TABLE t(n UNIQUE)'
}

# A line then stays as it is for as long as its first query takes.
start_patient() {
	arm_fault patient-feeds fail
	start_kept
}

@test "fed reads keep their own results, statuses, cancels and deadlines" {
	start_patient
	scenario fed.reads_in_line
}

@test "reads outlive the one in front, however it ends" {
	start_patient
	scenario fed.first_read_ends
}

@test "reads leave a line that has stalled" {
	start_kept
	scenario fed.stalled
}

@test "the worker that has the turn runs the writes that wait, each with its own receipt" {
	start_patient
	scenario fed.writes_in_line
}

@test "writes outlive the one in front, however it ends, and commit once" {
	start_patient
	scenario fed.first_write_ends
}

@test "a slow write outlives any number of writes that give up behind it" {
	start_kept
	scenario fed.many_give_up
}

@test "a cancel that comes after the worker has gone on spares the queries behind" {
	start_patient
	scenario fed.late_cancel
}

@test "mgctl stops a fed write while mgd is stopped, and spares the others" {
	start_patient
	scenario fed.killed_without_mgd
}

@test "mgctl kills no worker for a query that it has finished" {
	start_patient
	scenario fed.finished_without_mgd
}

@test "a failed sync spares the queries that had not begun" {
	start_patient
	scenario fed.sync_fails
}

@test "a kept worker's write keeps its fingerprint through a kill of mgd" {
	local id
	id=$(new_id)
	start_kept
	must 'INSERT INTO t VALUES (1)'
	arm_fault wal-sync hold
	sql_start "$id" 'INSERT INTO t VALUES (2)'
	wait_for_fault wal-sync hold
	crash_mgd
	start_mgd
	are_alike() {
		http GET '/admin/receipts?limit=2' &&
			assert_json '.receipts | [.[0].query_id, .[0].fingerprint == .[1].fingerprint]' "[\"$id\",true]"
	}
	wait_until are_alike
}

@test "another owner waits behind no read, and for one line of writes at most" {
	start_patient
	scenario fed.other_owner
}

@test "a worker that is never idle is charged as it goes" {
	start_kept
	scenario fed.charged
}

@test "a line ends with its worker's queries_per_worker" {
	start_patient
	mgctl tenant set "$DATA" default queries_per_worker=3
	scenario fed.used_up
}

@test "a write may come before its tenant has a WAL" {
	start_kept
	stop_mgd
	rm -f "$DATA"/tenants/default/db.sqlite-*
	start_mgd --set queries_per_worker=1000000
	gives 'INSERT INTO t VALUES (1) RETURNING n' '[{"n":1}]'
}
