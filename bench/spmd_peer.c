// The peers of spmd_bench.m. `spmd_peer METHOD COUNT BYTES` prints the seconds that COUNT turns
// take.
//   socket  BYTES go to another process over a Unix socket, and one number comes back
//   mpi     the same between two ranks
//   copy    BYTES are copied into fresh memory

#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static int is_first = 1;
static int ends[2];

static void over_socket(char *data, int bytes, int is_sending) {
  const int end = ends[is_first];
  const ssize_t moved =
      is_sending ? send(end, data, bytes, 0) : recv(end, data, bytes, MSG_WAITALL);
  assert(moved == bytes);
}

static void over_mpi(char *data, int bytes, int is_sending) {
  if (is_sending) {
    MPI_Send(data, bytes, MPI_BYTE, is_first, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(data, bytes, MPI_BYTE, is_first, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void copy(const char *data, int bytes) {
  // Volatile, or the compiler would drop a copy that nobody reads.
  void *(*volatile duplicate)(void *, const void *, size_t) = memcpy;
  char *fresh = malloc(bytes);
  duplicate(fresh, data, bytes);
  free(fresh);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
  assert(argc == 4);
  const int count = atoi(argv[2]);
  const int bytes = atoi(argv[3]);
  void (*pass)(char *, int, int) = NULL;
  if (strcmp(argv[1], "socket") == 0) {
    const int failed = socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    assert(!failed);
    is_first = fork() != 0;
    pass = over_socket;
  } else if (strcmp(argv[1], "mpi") == 0) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    is_first = rank == 0;
    pass = over_mpi;
  }

  char *data = memset(malloc(bytes), 1, bytes);
  double began = 0;
  // Turn 0 warms up.
  for (int turn = 0; turn <= count; turn++) {
    if (pass) {
      pass(data, bytes, is_first);
      pass(data, sizeof(double), !is_first);
    } else {
      copy(data, bytes);
    }
    began = turn == 0 ? now() : began;
  }
  if (is_first) {
    printf("%.9f\n", now() - began);
  }
  free(data);
  return pass == over_mpi ? MPI_Finalize() : 0;
}
