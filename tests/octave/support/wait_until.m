% Polls a condition until it holds. An empty answer, as from strfind, is false.
function wait_until (condition)
  began = tic ();
  while (true)
    if (condition ())
      return;
    end
    assert (toc (began) < 60, "gave up waiting for %s", func2str (condition));
    pause (0.01);
  end
end
