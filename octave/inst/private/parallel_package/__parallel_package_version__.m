% The release of the parallel package whose parcellfun parhive follows. The optim package asks for it.
function release = __parallel_package_version__ ()
  release = "4.0.0";
end
