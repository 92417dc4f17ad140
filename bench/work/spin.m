function seconds = spin (seconds)
  % Keeps a core busy. It has a file of its own, since parcellfun cannot send a subfunction.
  began = tic ();
  while toc (began) < seconds
  end
end
