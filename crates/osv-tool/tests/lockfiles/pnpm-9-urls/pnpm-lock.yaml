lockfileVersion: '9.0'

settings:
  autoInstallPeers: true
  excludeLinksFromLockfile: false

patchedDependencies:
  patched@1.2.0:
    hash: eb36fca762f8759273cd8a77660695976c3e9796bcdc01a6c554d99aad9ecd40
    path: p.patch

importers:

  .:
    dependencies:
      '@acme/auth':
        specifier: ^1.0.0
        version: 1.0.0
      '@types/demo':
        specifier: 20.1.0-rc.1
        version: 20.1.0-rc.1(left@2.1.3)
      acme-alias:
        specifier: npm:real@^3.0.0
        version: real@3.0.0
      acme-git:
        specifier: git://127.0.0.1/js.git
        version: git+git://127.0.0.1/js.git#5d39e9ebcd930f9a2b3cbbe6a2470a39a9856298
      acme-local:
        specifier: file:./local
        version: file:local
      acme-url:
        specifier: http://127.0.0.1:4874/files/a.tgz
        version: http://127.0.0.1:4874/files/a.tgz
      left:
        specifier: ^2.0.0
        version: 2.1.3
      patched:
        specifier: 1.2.0
        version: 1.2.0(patch_hash=eb36fca762f8759273cd8a77660695976c3e9796bcdc01a6c554d99aad9ecd40)
      top_level:
        specifier: ^4.0.0
        version: 4.17.20

  packages/ui: {}

packages:

  '@acme/auth@1.0.0':
    resolution: {integrity: sha512-kvxglcRddjHqsEC4EEtcz+5wJB6giF0+Mf+bDqSkeVjGhWabrhoaj2VLJJ8r5sC9iep7h2lgVXQ0YznBQRnuqQ==, tarball: http://127.0.0.1:4874/@acme/auth/-/auth-1.0.0.tgz}

  '@types/demo@20.1.0-rc.1':
    resolution: {integrity: sha512-LFaY/qi85Y2blgnDcPi/RaRu4hb21t1WU1ylA5sy9Jkgtb3k4vPd7AWxbANub6oS/vlyluKhM3KX/u44wFkpcA==, tarball: http://127.0.0.1:4873/@types/demo/-/demo-20.1.0-rc.1.tgz}
    peerDependencies:
      left: '*'

  acme-git@git+git://127.0.0.1/js.git#5d39e9ebcd930f9a2b3cbbe6a2470a39a9856298:
    resolution: {commit: 5d39e9ebcd930f9a2b3cbbe6a2470a39a9856298, repo: git://127.0.0.1/js.git, type: git}
    version: 1.0.0

  acme-local@file:local:
    resolution: {directory: local, type: directory}

  acme-url@http://127.0.0.1:4874/files/a.tgz:
    resolution: {tarball: http://127.0.0.1:4874/files/a.tgz}
    version: 1.0.0

  left@1.0.0:
    resolution: {integrity: sha512-HybbGyObmxohcqK5EWcZoSYVmDWRKNha5jjK78x3CvMnBK8RaRJ7MCLAaGUWjFBBDSBSFSR7rxaBiz4tI7Uwjw==, tarball: http://127.0.0.1:4873/left/-/left-1.0.0.tgz}

  left@2.1.3:
    resolution: {integrity: sha512-mICBo3mnjNDlwiZcoRr9qest8TEKrHtqSlmlbQLju2otgjPNXqVei7b1BG/r+GwEYg9VadtoYYGuBpPQYTcJZw==, tarball: http://127.0.0.1:4873/left/-/left-2.1.3.tgz}

  patched@1.2.0:
    resolution: {integrity: sha512-cpJU7w2+BCc1YryTQU3WxO851Titus+64cnJsGb9dkDLGWrKeObqPjzFgR6E1e5x1rTDoLkIW5BhFewTXDKRYQ==, tarball: http://127.0.0.1:4873/patched/-/patched-1.2.0.tgz}

  real@3.0.0:
    resolution: {integrity: sha512-0iKjYC0DEOjBf+QISgstLGHzbgtdVwzOMdKthWusTRZ2pDQii2rxEMcPJcn4kdWIMljaUiAbuGR0pOCdM3xc9w==, tarball: http://127.0.0.1:4873/real/-/real-3.0.0.tgz}

  top_level@4.17.20:
    resolution: {integrity: sha512-duSys3v/7XqZ97BRCxcX6PxnreMsjeRJpgAeI+Rr9R2usN0i/buHjv/s6fmYeb3E4omgb0neGYASjQdRMfvC1A==, tarball: http://127.0.0.1:4873/top_level/-/top_level-4.17.20.tgz}

snapshots:

  '@acme/auth@1.0.0': {}

  '@types/demo@20.1.0-rc.1(left@2.1.3)':
    dependencies:
      left: 2.1.3

  acme-git@git+git://127.0.0.1/js.git#5d39e9ebcd930f9a2b3cbbe6a2470a39a9856298: {}

  acme-local@file:local: {}

  acme-url@http://127.0.0.1:4874/files/a.tgz: {}

  left@1.0.0: {}

  left@2.1.3: {}

  patched@1.2.0(patch_hash=eb36fca762f8759273cd8a77660695976c3e9796bcdc01a6c554d99aad9ecd40): {}

  real@3.0.0: {}

  top_level@4.17.20:
    dependencies:
      left: 1.0.0
