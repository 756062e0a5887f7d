// Lets `tsc` check what Node runs where Node's own types are not installed.
declare module "node:*";
// biome-ignore lint/suspicious/noExplicitAny: as untyped as the modules above
declare const process: any;
