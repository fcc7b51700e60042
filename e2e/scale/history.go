package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/simulator"
	"github.com/shoal-fleet/shoal/protocol"
)

// measureFleetHistory asks for the last hour of an app that has just crashed and recovered, and names no cluster.
func (r *rig) measureFleetHistory(f figures) {
	const rounds = 40
	random, times := rand.New(rand.NewPCG(4, 4)), make([]float64, rounds)
	var trees []float64
	for i := range times {
		cluster, app := r.someApp(random)
		_, err := r.Clusters[cluster].SetPod(app.Namespace, app.Pod, false)
		r.check(err)
		r.visibility(cluster, app)
		var text string
		times[i] = r.timed("/v1/history?since=1h&app="+app.Name, &text)
		trees = append(trees, r.timed("/v1/apps/"+app.Name+"/tree", nil))
		answer := &protocol.ListChangesResponse{}
		r.check(protojson.Unmarshal([]byte(text), answer))
		if len(answer.Missing) > 0 || len(answer.Items) == 0 {
			r.Fatalf("the history of %s is empty, or missed %d clusters", app.Name, len(answer.Missing))
		}
	}
	f["historyInAllClustersP50Millis"], f["historyInAllClustersP95Millis"] = percentile(times, 50), percentile(times, 95)
	f["treeInAllClustersP50Millis"] = percentile(trees, 50)
}

// measureDatabase lets a backlog build up behind a lock, and times how long PostgreSQL needs to take it.
func (o options) measureDatabase(ctx context.Context, t harness.TB, f figures) {
	initdb := harness.FindSystemProgram("initdb")
	if initdb == "" {
		t.Logf("PostgreSQL is not installed, so it is not measured.")
		return
	}
	const clusters, backlogTime = 20, 20 * time.Second
	db := harness.StartPostgres(t, initdb)
	r := startRigWith(t, slices.Repeat([]simulator.Size{{Objects: objectsPerCluster}}, clusters), 1, harness.FleetOptions{
		Flags: []string{"--history-db=" + db.URL}, Env: []string{"PGPASSWORD=" + harness.PostgresPassword},
	})
	objects, conn := r.awaitSync(), db.Connect(t)
	number := func(query string) (value float64) {
		r.check(conn.QueryRow(ctx, query).Scan(&value))
		return value
	}
	await := func(query string, least float64) {
		harness.Eventually(t, query, func() error {
			if got := number(query); got < least {
				return fmt.Errorf("it is %.0f, not %.0f", got, least)
			}
			return nil
		})
	}
	await("SELECT count(since) FROM shoal_clusters", clusters)
	f["bytesPerObject"] = number("SELECT pg_total_relation_size('shoal_objects')") / objects

	heap := r.liveMegabytes(r.agents...)
	_, err := conn.Exec(ctx, "BEGIN; LOCK shoal_changes IN EXCLUSIVE MODE")
	r.check(err)
	churning, stop := context.WithTimeout(ctx, backlogTime)
	defer stop()
	changes := float64(r.Churn(churning, o.changes))
	_, err = conn.Exec(ctx, "COMMIT")
	r.check(err)
	started := time.Now()
	await("SELECT count(*) FROM shoal_changes", changes)
	rows := number("SELECT count(*) FROM shoal_changes")
	f["rows"], f["rowsPerSecond"] = rows, rows/time.Since(started).Seconds()
	f["bytesPerRow"] = number("SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('shoal_changes')") / rows
	f["journalBytesPerEntry"] = (r.liveMegabytes(r.agents...) - heap) * megabyte / changes
}
