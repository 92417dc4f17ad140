% Whether this Octave has loaded an OpenBLAS that can start threads.
function answer = has_threaded_blas ()
  libraries = fileread ("/proc/self/maps");
  answer = any (strfind (libraries, "openblas")) && ~any (strfind (libraries, "openblas-serial"));
end
