// Package health judges an add-on's objects on a spoke, from watches.
//
// A [Monitor] reads the objects, and the pods and revisions that their
// workloads select, into snapshots; pure functions turn each snapshot into a
// diagnosis. The package never writes to the cluster. It guarantees that:
//
//   - A watch starts with a consistent read, so an object as it was before an
//     apply is never judged.
//   - A workload is [Met] only when its controller has seen its spec, and both
//     the controller's counts and the pods themselves show every replica new
//     and ready. Pods that are terminating or have ended are not replicas.
//   - Only pods of the current revision make a diagnosis [Troubled] or [Failed],
//     so what a bad version leaves behind cannot fail its rollback.
//   - A release's own health check replaces these rules for its kind, and is
//     never asked about a status that lags the spec.
//   - At rest, the workloads that the add-on's custom resources own are the add-on's.
//   - What cannot be read is reported as unknown, never as healthy or as unhealthy.
//   - Unchanged facts give an unchanged message, which never quotes a
//     container's termination message or logs.
package health
