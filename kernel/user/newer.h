/* SPDX-License-Identifier: MIT */
/*
 * What the programs use of Linux beyond the headers of 5.14, apart from the table's own needs,
 * which table_abi.h has. It must come after the system's headers.
 */
#ifndef OD_NEWER_H
#define OD_NEWER_H

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

#ifndef MFD_EXEC
#define MFD_NOEXEC_SEAL 0x0008U
#define MFD_EXEC 0x0010U
#endif
#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0x0020
#endif

#endif
