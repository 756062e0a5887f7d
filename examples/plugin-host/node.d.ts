// Lets `tsc` check the sample's server where Node's own types are not installed.
declare module "node:*";
