// The real command over each fake cloud. The tests take turns on one control plane, which costs more than any of them.
import "./clouds/aws.ts";
import "./clouds/azure.ts";
import "./clouds/aks-engine.ts";
import "./clouds/gce.ts";
import "./clouds/externalgrpc.ts";
import "./clouds/oci.ts";
