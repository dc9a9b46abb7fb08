import assert from "node:assert/strict";
import { projectObject } from "../../src/kube/project/resources.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { device, deviceClass, GPU, NIC } from "../support/devices.ts";
import { cluster, node, pod } from "../support/facts.ts";

export const plain = (count) => Array.from({ length: count }, () => device());

/** Nodes `a` and `b`, with these API objects. */
export function worldOf(objects, { controlPlane = {}, ...facts } = {}) {
  const state = cluster({ nodes: [node("a"), node("b")], ...facts });
  state.controlPlane = controlPlane;
  for (const object of [deviceClass(GPU), deviceClass(NIC), ...objects]) {
    const { kind, fact, fault } = projectObject(object);
    assert.equal(fault, undefined);
    state.put(kind, fact);
  }
  const simulation = new ClusterSimulation(state);
  return { state, simulation, a: simulation.host("a"), b: simulation.host("b") };
}

export const using = (name, claim, spec = {}) => pod(name, { devices: [{ claim }], ...spec });
