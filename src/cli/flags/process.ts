/** The flags that run the process. */

import { MIB } from "../../model/quantity.ts";
import { inert, ops, own, tuning } from "./flag.ts";
import { fileVerbosity, listenAddress, payer, privateAddress, severity, sourceLine } from "./formats.ts";
import { bool, bytes, count, duration, float, int, listOf, oneOf, positiveDuration, string, where } from "./types.ts";

export const PROTOBUF = "application/vnd.kubernetes.protobuf";

const contentType = { ...oneOf(PROTOBUF, "application/json"), name: "string" };
const historySize = where(bytes, (size) => size >= MIB, "is less than 1Mi");

// biome-ignore format: one flag a line
export const KUBERNETES = {
  "kubeconfig": ops(string, "", "Path of a kubeconfig. With neither this nor --kubernetes, the pod's service account is used."),
  "kubernetes": ops(string, "", "The API server's URL. --kubeconfig wins over it."),
  "namespace": ops(string, "kube-system", "The namespace of the lease, the status ConfigMap and the priority ConfigMap."),
  "kube-client-qps": ops(float, "5", "Requests a second to the API server. There is no limit unless this or --kube-client-burst is given, nor when it is negative."),
  "kube-client-burst": ops(count, "10", "How many requests may go at once under that limit."),
  "kube-api-content-type": ops(contentType, PROTOBUF, "How pods and nodes are asked for: as protobuf, or as application/json."),
  "user-agent": ops(string, "cluster-autoscaler", "The User-Agent of calls to the API server and the cloud."),
  "dry-run": own(bool, "false", "Take no lease and write nothing. Log what would be done, and where that differs from what happens."),
  "leader-elect": ops(bool, "true", "Act only while holding the lease, so that replicas can stand by."),
  "leader-elect-resource-name": ops(string, "cluster-autoscaler", "The name of the lease."),
  "leader-elect-resource-lock": ops(oneOf("leases"), "leases", "The kind of lock. Only a Lease is possible."),
  "leader-elect-lease-duration": ops(positiveDuration, "15s", "How long a standby waits for a silent leader before taking over."),
  "leader-elect-renew-deadline": ops(positiveDuration, "10s", "How long a leader that cannot renew the lease goes on before it stops."),
  "leader-elect-retry-period": ops(positiveDuration, "2s", "The time between tries to take or renew the lease."),
  "leader-elect-resource-namespace": inert(ops(string, "", "The lease is in --namespace, where Cluster Autoscaler also keeps it whatever this flag says.")),
};

// biome-ignore format: one flag a line
export const REPORTING = {
  "address": ops(listenAddress, ":8085", "Where /metrics and /health-check are served."),
  "dashboard-address": own(privateAddress, "", "Where the dashboard is served. It shows pod names, so it is off unless given, and a port alone means loopback."),
  "history-dir": own(string, "", "A directory in which to record the cluster and the decisions, for explain, replay, advise and cost."),
  "history-max-size": own(historySize, "1Gi", "The most room that the history takes. The oldest part is dropped first."),
  "max-inactivity": ops(duration, "10m", "The health check fails when the loop has been silent for this long."),
  "max-failing-time": ops(duration, "15m", "The health check fails when no pass has succeeded for this long."),
  "max-startup-time": ops(duration, "20m", "The time allowed for the first pass. It is never less than those two."),
  "write-status-configmap": ops(bool, "true", "Keep the status ConfigMap, its events, and the memory that the next leader starts from."),
  "status-config-map-name": ops(string, "cluster-autoscaler-status", "The name of the status ConfigMap."),
  "record-duplicated-events": ops(bool, "false", "Repeat an event on an object without the usual five minutes in between."),
  "emit-per-nodegroup-metrics": ops(bool, "false", "Publish each group's size, bounds, health and back-off."),
  "cost-metric-by": own(payer, "", "Publish the price of the nodes divided in this way, as `bellows cost` does, for the 100 dearest names."),
  "node-removal-latency-tracking-enabled": ops(bool, "false", "Publish how long nodes wait between being due for removal and going."),
  "max-node-skip-eval-time-tracker-enabled": tuning(bool, "false", "Publish the longest time that a node has waited to be considered for removal."),
  "profiling": ops(bool, "false", "Serve V8 profiles at /debug/pprof/profile and /debug/pprof/heap."),
  "help": ops(bool, "false", "Print the commands and flags, and exit. Also -h."),
  "version": own(bool, "false", "Print the version and exit."),
};

// biome-ignore format: one flag a line
export const LOGGING = {
  "v": ops(int, "0", "Verbosity. Every level logs decisions and faults; 5 and above add debug lines. Also -v."),
  "vmodule": ops(listOf(fileVerbosity), "", "Verbosity for source files whose names, without the extension, match a pattern with * and ?."),
  "logging-format": ops(oneOf("text", "json"), "text", "Readable lines, or one JSON object a line."),
  "logtostderr": ops(bool, "true", "Log to standard error and to no file."),
  "stderrthreshold": ops(severity, "INFO", "The lowest severity that reaches standard error: INFO, WARNING, ERROR, FATAL or 0 to 3."),
  "legacy-stderr-threshold-behavior": ops(bool, "false", "With --logtostderr, write every line whatever --stderrthreshold says."),
  "alsologtostderr": ops(bool, "false", "When logging to files, copy lines to standard error too."),
  "alsologtostderrthreshold": ops(severity, "INFO", "The lowest severity that --alsologtostderr copies."),
  "log-file": ops(string, "", "With --logtostderr=false, append all lines to this file."),
  "log-dir": ops(string, "", "With --logtostderr=false and no --log-file, the folder for bellows.INFO, bellows.WARNING and bellows.ERROR. Unless given, the temporary folder."),
  "log-file-max-size": ops(count, "1800", "The size in MiB at which a log file is renamed to NAME.1 and begun anew. 0 sets no limit."),
  "one-output": ops(bool, "false", "In --log-dir, write a line to its own severity's file and not to the lower ones too."),
  "skip-headers": ops(bool, "false", "Leave the time and severity out of text lines."),
  "skip-log-headers": ops(bool, "false", "Leave out the line that opens each log file."),
  "add-dir-header": ops(bool, "false", "Show the folder, file and line that each log line comes from."),
  "log-backtrace-at": ops(sourceLine, "", "Add a stack trace to the lines that are logged at this place."),
  "log-text-split-stream": ops(bool, "false", "For text, send errors to standard error and the rest to standard output."),
  "log-json-split-stream": ops(bool, "false", "For JSON, send errors to standard error and the rest to standard output."),
  "log-text-info-buffer-size": ops(bytes, "0", "With split text streams, how many bytes of standard output are gathered before a write."),
  "log-json-info-buffer-size": ops(bytes, "0", "With split JSON streams, how many bytes of standard output are gathered before a write."),
  "log-flush-frequency": ops(positiveDuration, "5s", "The longest that a gathered line waits."),
};
