/** A zonal resource: a managed instance group or one of its instances. */
export interface ZonalName {
  readonly project: string;
  readonly zone: string;
  readonly name: string;
}

export interface TemplateName {
  readonly project: string;
  /** Absent for a global template. */
  readonly region: string | undefined;
  readonly name: string;
}

const PROJECTS = "https://www.googleapis.com/compute/v1/projects";
const ZONAL =
  /(?:^|\/)projects\/([\w.:-]+)\/zones\/([\w-]+)\/(instanceGroups|instanceGroupManagers|instances)\/([\w-]+)\/?$/;
const TEMPLATE = /(?:^|\/)projects\/([^/]+)\/(?:global|regions\/([^/]+))\/instanceTemplates\/([^/]+)$/;

function parseZonal(url: string, wanted: "group" | "instance"): ZonalName | undefined {
  const [, project, zone, collection, name] = ZONAL.exec(url) ?? [];
  const kind = collection === "instances" ? "instance" : "group";
  return project && zone && name && kind === wanted ? { project, zone, name } : undefined;
}

export const parseGroupUrl = (url: string): ZonalName | undefined => parseZonal(url, "group");
export const parseInstanceUrl = (url: string): ZonalName | undefined => parseZonal(url, "instance");

export function parseTemplateUrl(url: string): TemplateName {
  const [, project, region, name] = TEMPLATE.exec(url) ?? [];
  if (!project || !name) throw new Error(`"${url}" is not the URL of an instance template`);
  return { project, region, name };
}

/** The id that Cluster Autoscaler gives the group, which priority patterns are written against. */
export const groupId = ({ project, zone, name }: ZonalName): string =>
  `${PROJECTS}/${project}/zones/${zone}/instanceGroups/${name}`;

export const instanceUrl = ({ project, zone, name }: ZonalName): string =>
  `${PROJECTS}/${project}/zones/${zone}/instances/${name}`;

export const templateUrl = ({ project, region, name }: TemplateName): string =>
  `${PROJECTS}/${project}/${region ? `regions/${region}` : "global"}/instanceTemplates/${name}`;

export const providerIdOf = ({ project, zone, name }: ZonalName): string => `gce://${project}/${zone}/${name}`;

/** A region stays as it is. */
export const regionOf = (location: string): string => location.split("-").slice(0, 2).join("-");

export const lastSegment = (url: string): string => url.slice(url.lastIndexOf("/") + 1);
